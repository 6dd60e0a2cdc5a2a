/* The answer of `why` as JSON or CSV: a row for each chain, cause and culprit of a subject. */
#pragma once

#include "answers/why/explanation.h"
#include "answers/why/subjects.h"
#include "render/table.h"

extern const struct layout why_layout;

/* The table has begun with why_layout. Subjects are numbered from 1. */
void why_add_rows(struct table *table, uint64_t number, const struct subject *subject,
		  const struct explanation *explanation);

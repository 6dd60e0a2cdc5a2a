/* Finished answers as text, JSON or CSV. */
#pragma once

#include "answers/summary.h"
#include "base/output.h"
#include "render/table.h"

/* The rows from `first` up to `end`, into a table that has begun with the answer's columns. */
int answer_print_rows(struct output *out, struct table *table, const struct answer *answer,
		      size_t first, size_t end, struct error *err);
/* A line on the trace, and at most `top` rows of each section that has any. */
int summary_print(struct output *out, const struct style *style, const struct summary *summary,
		  size_t top, struct error *err);

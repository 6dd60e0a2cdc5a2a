/* A finished summary as tables, one for each section that has rows. */
#pragma once

#include "answers/summary.h"
#include "base/output.h"
#include "render/value.h"

int summary_print(struct output *out, const struct style *style, const struct summary *summary,
		  size_t top, struct error *err);

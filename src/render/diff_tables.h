/* `diff`: for people a verdict and a line for each change, and for programs a row for each measure.
 */
#pragma once

#include "answers/diff/diff.h"
#include "base/output.h"
#include "render/value.h"

/* At most `top` changes. Text leaves out those within noise, unless `minor_too`. */
int diff_print(struct output *out, const struct style *style, const struct diff *diff, size_t top,
	       bool minor_too, struct error *err);

/* The answer of `now`: a paragraph for each thread, or a row of JSON or CSV. */
#pragma once

#include "answers/now.h"
#include "render/value.h"

/* With `stacks` false, text leaves them out. */
void now_lines_add(struct buffer *out, const struct style *style, const struct moment *moment,
		   bool stacks);

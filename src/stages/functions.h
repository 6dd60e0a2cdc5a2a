/* The stage that pairs kernel functions. Wanting RESULT_CALLS, or a depth, opens it. */
#pragma once

#include "stages/pipeline.h"

/* How many functions the task in this slot is in after the last batch, as far as is known. */
size_t functions_open_in(const struct pipeline *pipeline, uint32_t slot);

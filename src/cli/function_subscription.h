/* Fits a live capture of kernel functions to what a condition or a script is about. */
#pragma once

#include "cli/reading.h"

/*
 * Call before the pipeline starts, saying what the consumer needs. Implies --returns for `returns`,
 * and fails if the user has named no functions.
 */
int function_subscription_apply(struct reading *reading, bool entries, bool returns,
				struct error *err);

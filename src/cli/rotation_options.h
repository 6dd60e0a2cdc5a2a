/* What --rotate and --keep mean. Each takes one of two kinds of value, and may be given twice. */
#pragma once

#include "store/writer.h"

/* Adds them to the limits. */
int rotation_options_parse(const struct words *rotate, const struct words *keep,
			   struct ktr_limits *limits, struct error *err);

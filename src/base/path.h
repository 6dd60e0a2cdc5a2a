/* Paths as text, without a look at any file. */
#pragma once

#include "base/buffer.h"

/*
 * Replaces the content of `out` with the absolute form of a name that starts from `base`. If that
 * is needed and empty, the result begins with "?/".
 */
void path_resolve(struct buffer *out, const char *base, const char *name, size_t length);

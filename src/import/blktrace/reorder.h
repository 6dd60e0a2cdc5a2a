/*
 * Puts the output of `blktrace -o -` in time order. It is a buffer from one CPU, then one from
 * another, so records are held back until earlier ones can no longer be expected.
 */
#pragma once

#include "import/blktrace/stream.h"

struct reorder *reorder_create(size_t sharers);
void reorder_destroy(struct reorder *reorder);
/* blk_stream_next, for a stream that needs it. */
bool reorder_next(struct reorder *reorder, struct blk_stream *stream);
/* Whether it has to read before it can give another record. */
bool reorder_is_drained(const struct reorder *reorder);

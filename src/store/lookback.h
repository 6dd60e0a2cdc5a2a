/*
 * Works out each chunk's lookback as the chunks are written: where the things that it continues or
 * ends began. With that, the reader of a window finds their other halves without reading the whole
 * file. It errs on the early side.
 */
#pragma once

#include "event/batch.h"
#include "store/span.h"

struct lookback_tracker *lookback_tracker_create(struct trace *trace);
void lookback_tracker_destroy(struct lookback_tracker *tracker);

/* The open chunk has events of this type and task. */
void lookback_note_key(struct lookback_tracker *tracker, type_id type, uint64_t task);
/* Fills in the lookback of the chunk, whose times the span has. */
void lookback_end_chunk(struct lookback_tracker *tracker, struct span *span);

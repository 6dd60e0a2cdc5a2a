/*
 * Works out, for each chunk, how far back the calls that return in it may have begun, so that a
 * reader of a window can find their entries without reading from the start. It errs on the early
 * side.
 */
#pragma once

#include "event/trace.h"

struct lookback_note {
	type_id type;
	uint64_t task;
};

/* A zeroed one is ready. */
struct lookback {
	struct map entered; /* a task and its entry's type to the time of a chunk */
	VECTOR(struct lookback_note) notes;
};

/* The open chunk has events of this type and task. */
void lookback_note(struct lookback *lookback, type_id type, uint64_t task);
/* Returns the lookback of the chunk that begins at `first`. */
int64_t lookback_end_chunk(struct lookback *lookback, int64_t first);
void lookback_free(struct lookback *lookback);

/*
 * Works out, for each chunk, how far back the calls that return in it may have begun, so that a
 * reader of a window can find their entries without reading from the start. It errs on the early
 * side.
 */
#pragma once

#include "event/trace.h"

struct reach_note {
	type_id type;
	uint64_t task;
};

/* A zeroed one is ready. */
struct reach {
	struct map entered; /* a task and its entry's type to the time of a chunk */
	VECTOR(struct reach_note) notes;
};

/* The open chunk has events of this type and task. */
void reach_note(struct reach *reach, type_id type, uint64_t task);
/* Returns the reach of the chunk that begins at `first`. */
int64_t reach_end_chunk(struct reach *reach, int64_t first);
void reach_free(struct reach *reach);

/*
 * Holds events back until it is known whether they belong in the trace. Another process's I/O
 * does only if the scope comes to wait for it, and that may be after it was queued. To keep the
 * time order, all later events wait with it.
 */
#pragma once

#include "event/batch.h"

enum verdict {
	VERDICT_OPEN,
	VERDICT_KEEP,
	VERDICT_DROP,
};

struct held_note {
	uint32_t event;
	uint64_t id;
};

struct held_batch {
	struct batch *batch;
	VECTOR(struct held_note) notes;
	size_t next_event, next_note;
};

struct deferred {
	VECTOR(struct held_batch) queue; /* those past `used` are empty, and kept for later */
	size_t used;
	struct held_batch direct; /* the consumer's batch, while nothing is held */
	struct map verdicts;      /* by id: the count of notes, times 4, plus the verdict */
};

void deferred_free(struct deferred *deferred);
void deferred_keep(const struct deferred *deferred);

/* The batch to decode into, which is `out` if nothing is held. */
struct batch *deferred_target(struct deferred *deferred, struct batch *out);
/* The event that was last added stays or goes with `id`. */
void deferred_note(struct deferred *deferred, uint64_t id);
void deferred_decide(struct deferred *deferred, uint64_t id, enum verdict verdict);

/*
 * Leaves in `out` the events that are free to go. `*limit` is how far decoding has come, and is
 * lowered to the first event that is still held. Returns whether that one waits for a verdict.
 */
bool deferred_release(struct deferred *deferred, struct batch *out, int64_t *limit);

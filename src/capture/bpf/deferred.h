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

struct holdback {
	VECTOR(struct held_batch) queue; /* those past `used` are empty, and kept for later */
	size_t used;
	struct held_batch direct; /* the consumer's batch, while nothing is held */
	struct map verdicts;      /* by id: the count of notes, times 4, plus the verdict */
};

void holdback_free(struct holdback *holdback);
void holdback_keep(const struct holdback *holdback);

/* The batch to decode into, which is `out` if nothing is held. */
struct batch *holdback_target(struct holdback *holdback, struct batch *out);
/* The event that was last added stays or goes with `id`. */
void holdback_note(struct holdback *holdback, uint64_t id);
void holdback_decide(struct holdback *holdback, uint64_t id, enum verdict verdict);

/*
 * Leaves in `out` the events that are free to go. `*limit` is how far decoding has come, and is
 * lowered to the first event that is still held. Returns whether that one waits for a verdict.
 */
bool holdback_release(struct holdback *holdback, struct batch *out, int64_t *limit);

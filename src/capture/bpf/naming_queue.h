/* Holds events back, in order, while the names of their user stacks are being looked up. */
#pragma once

#include "event/batch.h"
#include "symbols/user/unwinder.h"

struct unnamed_batch {
	struct batch *batch;
	int64_t limit; /* with it, all events before this time have come */
	uint64_t ticket;
};

struct naming_queue {
	struct unwinder *unwinder;
	uint64_t types;                 /* a mask of those with user stacks */
	uint8_t fields[BUILTIN_EVENTS]; /* where they have them */
	VECTOR(struct unnamed_batch) held;
	size_t held_events;
	int64_t delivered_until;
};

void naming_queue_init(struct naming_queue *queue, struct unwinder *unwinder, uint64_t types);
void naming_queue_free(struct naming_queue *queue);
void naming_queue_keep(const struct naming_queue *queue);
/*
 * Swaps a batch with bare stacks, and its limit, for the oldest events that are ready, if any.
 * Those from `whole_before` on are not.
 */
void naming_queue_pass(struct naming_queue *queue, struct batch *batch, int64_t *limit,
		       int64_t whole_before);

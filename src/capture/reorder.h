/*
 * Holds events back for a while, so that one which is learnt of later can still take its place in
 * time. A call's entry is such a one, if only its return tells whether it is to be kept.
 */
#pragma once

#include "event/batch.h"

/* A zeroed one is empty. */
struct reorder {
	VECTOR(struct batch *) queue; /* the events that came in order */
	uint32_t next;                /* in the first of those */
	int64_t last_time;
	struct batch *early; /* the others */
	uint32_t next_early;
};

void reorder_free(struct reorder *reorder);
void reorder_keep(const struct reorder *reorder);

/* Takes a copy. */
void reorder_add(struct reorder *reorder, const struct batch *batch, uint32_t event);
/*
 * Fills an empty batch with the events before `limit`, or with more if too many are held. Returns
 * the time of the first that is left before the limit, or else the limit.
 */
int64_t reorder_release(struct reorder *reorder, struct batch *out, int64_t limit);

/*
 * The remaps and the queue of an I/O come before the extents that tell its owner. To be selected
 * by that owner, they must be in one batch with them, wherever the source ends its batches.
 */
#pragma once

#include "stages/block/inflight.h"

/* How many events the batch has before the first whose extents may be yet to come. */
uint32_t early_events_ready(const struct batch *batch);
/* Once the batch has been run: gives those events their owners. */
void early_events_backdate(struct block_stage *block, struct batch *batch);

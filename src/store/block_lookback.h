/* The part of a chunk's lookback that is about block I/O and the reads that wait for it. */
#pragma once

#include "event/batch.h"
#include "store/span.h"

struct block_lookback *block_lookback_create(void);
void block_lookback_destroy(struct block_lookback *tracker);

/* The events from `first` up to `end` have been added to the open chunk. */
void block_lookback_add(struct block_lookback *tracker, const struct batch *batch, uint32_t first,
			uint32_t end);
/* Fills in its kinds of the chunk's lookback. The span has the chunk's times. */
void block_lookback_end_chunk(struct block_lookback *tracker, struct span *span);

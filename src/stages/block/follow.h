/*
 * The stage that follows each block I/O through merges, splits, requeues, partial completions,
 * flush sequences and remapping. Wanting RESULT_IOS or RESULT_REQUESTS opens it, and so does
 * selecting block events by task. Most consumers need only those rows; this is for the others.
 */
#pragma once

#include "stages/pipeline.h"

/* Past this many open I/Os, or open requests, the oldest is given up as never completed. */
#define BLOCK_OPEN_MAX (1 << 18)

struct block_stage;
struct io;

/* After pipeline_start. NULL if the stage is not needed, or the trace has no block events. */
struct block_stage *block_stage_of(const struct pipeline *pipeline);

/*
 * The I/Os that are outstanding after the last batch, oldest first; NULL at the end. Each step
 * takes constant time, and the pointers are good until the next batch.
 */
const struct io *block_oldest_io(const struct block_stage *block);
const struct io *block_newer_io(const struct io *io);
uint64_t block_io_id(const struct io *io);
int64_t block_io_time(const struct io *io);
/*
 * Appends to any batch of the trace the `ios` row of an outstanding I/O as it stood at `now`: q2c
 * and d2c run up to then, and there is no error. For one that went down a stack, finding the slow
 * layer takes time in step with the number of outstanding I/Os.
 */
struct row block_add_outstanding(struct block_stage *block, struct batch *batch,
				 const struct io *io, int64_t now);

/* That an event of the last batch was about an I/O. The indexes need pipeline_keep_all. */
struct block_link {
	uint32_t event;
	uint64_t io;
};

void block_keep_links(struct block_stage *block);
/* In the order of the events. */
const struct block_link *block_links(const struct block_stage *block, size_t *count);

/* How many merges, requeues and completions so far belonged to nothing that the trace shows. */
uint64_t block_unmatched_events(const struct block_stage *block);

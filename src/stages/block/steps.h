/* One block event as a step in the life of an I/O or a request, for the files of the block stage.
 */
#pragma once

#include "stages/block/inflight.h"

/* What `rw` says that `op` does not. */
enum letter {
	LETTER_PREFLUSH = 1,
	LETTER_FUA = 2,
	LETTER_WRITE = 4,
	LETTERS_KNOWN = 8,
};

struct step {
	struct row row;
	struct device *device;
	uint64_t sector, bytes;
	uint64_t place;       /* the sector, or 0 without bytes */
	uint64_t io, request; /* the kernel's identities, or 0 */
	task_info_id task_info;
	string_id op;
	enum io_class class;
};

/* How many things that share a key are compared, to find the likeliest. */
#define CANDIDATES_MAX 16

/* follow.c */
unsigned step_letters(struct block_stage *block, const struct step *step);

/* Notes that the event at hand is about this I/O. */
static inline void step_concerns(struct block_stage *block, const struct io *io)
{
	if (block->want_owners)
		block->batch->owner[block->event] = io->share.owner;
	if (block->want_links)
		*VECTOR_ADD(block->links) = (struct block_link){ block->event, io->id };
}

/* io_steps.c */
void step_queue(struct block_stage *block, const struct step *step);
void step_extent(struct block_stage *block, struct row row);
void step_split(struct block_stage *block, const struct step *step);
void step_remap(struct block_stage *block, const struct step *step);
/* A completion that belongs to no request. Returns false if it belongs to no I/O either. */
bool step_complete_io(struct block_stage *block, const struct step *step);
/* The I/O that a remap announced and that no queue event began, or NULL. */
struct io *io_arriving_on_path(struct block_stage *block, const struct step *step);
/* The I/O that waits to be placed from `sector` on, preferably one that the step's task queued. */
struct io *io_unplaced_at(const struct block_stage *block, const struct step *step,
			  uint64_t sector);

/* request_steps.c */
void step_getrq(struct block_stage *block, const struct step *step);
void step_merge(struct block_stage *block, const struct step *step, bool in_front);
void step_insert(struct block_stage *block, const struct step *step);
void step_issue(struct block_stage *block, const struct step *step);
void step_requeue(struct block_stage *block, const struct step *step);
void step_complete(struct block_stage *block, const struct step *step);

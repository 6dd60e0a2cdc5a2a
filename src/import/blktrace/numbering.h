/*
 * What the sequence numbers of blktrace records say. A jump is a loss, unless blkparse has
 * filtered the records with -a, which keeps their old numbers.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "import/blktrace/record.h"

/* The records of one device on one CPU, which are numbered together. */
struct blk_counter {
	uint32_t device, cpu, sequence;
	int64_t time;
};

/* A zeroed one is ready. */
struct blk_numbering {
	struct blk_counter current;
	VECTOR(struct blk_counter) counters;
	struct map counters_by_key; /* to an index plus 1 */
	uint64_t records, jumps;
	uint64_t bits_set, bits_clear; /* in the action word of at least one record */
	bool was_filtered;             /* as it seemed before a rewind */
};

/* What is missing before a record. */
struct blk_jump {
	uint32_t count; /* 0 for nothing */
	int64_t since;
};

void blk_numbering_free(struct blk_numbering *numbering);
/* For reading the same records again. What they have shown of a filter is kept. */
void blk_numbering_rewind(struct blk_numbering *numbering);
void blk_numbering_change_counter(struct blk_numbering *numbering, const struct blk_record *record);
/* Whether the jumps so far are a filter's. */
bool blk_numbering_is_filtered(const struct blk_numbering *numbering);

/* The numbers wrap. One that goes back begins a new count, as in files joined end to end. */
static inline struct blk_jump blk_numbering_take(struct blk_numbering *numbering,
						 const struct blk_record *record)
{
	struct blk_counter *counter = &numbering->current;

	if (UNLIKELY(record->device != counter->device || record->cpu != counter->cpu ||
		     !numbering->counters.count))
		blk_numbering_change_counter(numbering, record);
	struct blk_jump jump = { record->sequence - counter->sequence - 1, counter->time };

	if (UNLIKELY(jump.count > INT32_MAX))
		jump.count = 0;
	else if (UNLIKELY(jump.count))
		numbering->jumps++;
	counter->sequence = record->sequence;
	counter->time = (int64_t)record->time;
	numbering->records++;
	numbering->bits_set |= record->action;
	numbering->bits_clear |= ~record->action;
	return jump;
}

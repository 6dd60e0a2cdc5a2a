/* Keeps a counter for each device and CPU, and tells a filter's jumps from a loss's. */
#include "import/blktrace/numbering.h"

/* A filter cuts all the time, and a loss now and then. */
#define RECORDS_PER_JUMP_MAX 100
/* An unfiltered trace of some length has each of these, and not one of those in every record. */
#define USUAL_BITS (BLK_IS_READ | BLK_IS_WRITE | BLK_IS_QUEUE | BLK_IS_ISSUE | BLK_IS_COMPLETE)
#define OCCASIONAL_BITS                                                                            \
	(BLK_IS_FLUSH | BLK_IS_SYNC | BLK_IS_AHEAD | BLK_IS_META | BLK_IS_DISCARD | BLK_IS_FUA |   \
	 BLK_IS_FS | BLK_IS_PASSTHROUGH)

void blk_numbering_free(struct blk_numbering *numbering)
{
	VECTOR_FREE(numbering->counters);
	map_free(&numbering->counters_by_key);
}

void blk_numbering_rewind(struct blk_numbering *numbering)
{
	numbering->was_filtered = blk_numbering_is_filtered(numbering);
	numbering->records = numbering->jumps = 0;
	numbering->counters.count = 0;
	map_clear(&numbering->counters_by_key);
}

void blk_numbering_change_counter(struct blk_numbering *numbering, const struct blk_record *record)
{
	const uint64_t *old = map_find(&numbering->counters_by_key, numbering->current.device,
				       numbering->current.cpu);

	if (old)
		numbering->counters.items[*old - 1] = numbering->current;
	uint64_t *index = map_at(&numbering->counters_by_key, record->device, record->cpu);

	if (!*index) {
		*VECTOR_ADD(numbering->counters) =
			(struct blk_counter){ record->device, record->cpu, record->sequence - 1 };
		*index = numbering->counters.count;
	}
	numbering->current = numbering->counters.items[*index - 1];
}

bool blk_numbering_is_filtered(const struct blk_numbering *numbering)
{
	bool one_sided =
		(USUAL_BITS & ~numbering->bits_set) || (OCCASIONAL_BITS & ~numbering->bits_clear);

	if (numbering->was_filtered)
		return true;
	return one_sided && numbering->jumps > 1 &&
	       numbering->jumps * RECORDS_PER_JUMP_MAX >= numbering->records;
}

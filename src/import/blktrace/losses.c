/* Counts issued requests by position, to find the completions that have no issue. */
#include "import/blktrace/losses.h"

#define SLOT_BITS 13
/* Once this many requests have come and gone, those from before the trace are taken to be done. */
#define SETTLED_AFTER 16
#define UNISSUED_ALLOWED 8

struct disk {
	uint64_t matched, unissued;
	uint32_t depth, depth_max;
	int64_t last_matched, first_unissued;
	bool in_gap; /* a loss has been reported, and nothing has matched since */
};

struct blk_losses {
	struct trace *trace;
	VECTOR(struct disk) disks;
	struct map disks_by_number; /* to an index plus 1 */
	struct disk *last_disk;
	uint32_t last_number;
	/*
	 * How many issued requests start, and end, at a hashed position: a partial completion has
	 * only one of the two. A collision can hide a loss, but cannot make one up.
	 */
	uint8_t starts[1 << SLOT_BITS], ends[1 << SLOT_BITS];
	bool said_dropped, said_filtered;
};

struct blk_losses *blk_losses_create(struct trace *trace)
{
	struct blk_losses *losses = NEW(struct blk_losses);

	losses->trace = trace;
	return losses;
}

void blk_losses_destroy(struct blk_losses *losses)
{
	VECTOR_FREE(losses->disks);
	map_free(&losses->disks_by_number);
	free(losses);
}

void blk_losses_add_jump(struct blk_losses *losses, struct batch *batch,
			 const struct blk_numbering *numbering, const struct blk_record *record,
			 struct blk_jump jump)
{
	if (!blk_numbering_is_filtered(numbering)) {
		batch_add_lost(batch, (int64_t)record->time, record->cpu, "blktrace", jump.since,
			       jump.count);
	} else if (!losses->said_filtered) {
		losses->said_filtered = true;
		trace_filtered(losses->trace, "blkparse -a");
		trace_warn(losses->trace,
			   "the records are all of some kinds and their numbers keep jumping, so "
			   "they are taken to be filtered, as by blkparse -a, and not lost");
	}
}

static struct disk *disk_of(struct blk_losses *losses, uint32_t number)
{
	if (LIKELY(losses->last_disk && losses->last_number == number))
		return losses->last_disk;
	uint64_t *index = map_at(&losses->disks_by_number, number, 0);

	if (!*index)
		*index = losses->disks.count + 1;
	losses->last_number = number;
	losses->last_disk = VECTOR_AT(losses->disks, *index - 1);
	return losses->last_disk;
}

static size_t slot_of(uint32_t device, uint64_t sector)
{
	return (sector ^ (uint64_t)device << 32) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);
}

/* A counter that has overflowed stays where it is. */
static void count_up(uint8_t *counter)
{
	*counter += *counter != UINT8_MAX;
}

static bool count_down(uint8_t *counter)
{
	if (!*counter)
		return false;
	*counter -= *counter != UINT8_MAX;
	return true;
}

static void note_unissued(struct blk_losses *losses, struct batch *batch, struct disk *disk,
			  const struct blk_record *record)
{
	if (!disk->unissued++)
		disk->first_unissued = disk->last_matched;
	if (disk->unissued <= 2 * (uint64_t)disk->depth_max + UNISSUED_ALLOWED)
		return;
	batch_add_lost(batch, (int64_t)record->time, CPU_UNKNOWN, "blktrace", disk->first_unissued,
		       0);
	disk->unissued = 0;
	disk->in_gap = true;
	if (!losses->said_dropped)
		trace_warn(losses->trace,
			   "requests complete on %u,%u that were never issued, so the kernel has "
			   "dropped records; the files do not say how many (give blktrace a larger "
			   "-b or -n)",
			   device_major(record->device), device_minor(record->device));
	losses->said_dropped = true;
}

void blk_losses_follow_request(struct blk_losses *losses, struct batch *batch,
			       const struct blk_record *record)
{
	if (!record->bytes || record->action & BLK_IS_PASSTHROUGH)
		return;
	struct disk *disk = disk_of(losses, record->device);
	uint8_t *start = &losses->starts[slot_of(record->device, record->sector)];
	uint8_t *end = &losses->ends[slot_of(record->device, record->sector + record->bytes / 512)];

	if (blk_code(record) == BLK_ISSUE) {
		count_up(start);
		count_up(end);
		disk->depth++;
		disk->depth_max = MAX(disk->depth_max, disk->depth);
		return;
	}
	bool has_start = count_down(start), has_end = count_down(end);

	if (has_start || has_end) {
		disk->depth -= disk->depth != 0;
		disk->matched++;
		disk->last_matched = (int64_t)record->time;
		disk->in_gap = false;
	} else if (disk->matched >= SETTLED_AFTER && !record->error && !disk->in_gap) {
		/* A driver may fail a request without an issue. */
		note_unissued(losses, batch, disk, record);
	}
}

/* The block layer's tracepoints, made to say what blktrace would. */
#include "event/disk_op.h"
#include "ftrace/mapping.h"

#define SECTOR_SHIFT 9
#define RWBS_MAX 8

enum {
	DEVICE,
	SECTOR,
	RWBS,
	SECTORS,
	OWN, /* the first field that only this row has */
};

static void set_operation(struct mapped *mapped, const struct ftrace_record *record, struct row row,
			  bool has_data)
{
	struct cursor letters = ftrace_text(record, mapped->fields[RWBS]);
	union {
		char text[RWBS_MAX + 1];
		uint64_t key;
	} rwbs = { { 0 } };

	memcpy(rwbs.text, letters.at, MIN(cursor_left(&letters), RWBS_MAX));
	uint64_t *names = map_at(&mapped->cache, rwbs.key, has_data);

	if (!*names) {
		struct disk_spelling spelling = disk_operation_spell(
			mapped->context->trace, disk_operation_parse(rwbs.text, has_data));

		*names = (uint64_t)spelling.op << 32 | spelling.rw;
	}
	row_set(row, BLOCK_OP, *names >> 32);
	row_set(row, BLOCK_RW, (uint32_t)*names);
}

static struct row add_io(struct mapped *mapped, const struct ftrace_record *record,
			 struct batch *batch)
{
	struct row row = mapped_add(mapped, record, batch);
	uint64_t sector = mapped_number(mapped, record, SECTOR);
	uint64_t bytes = mapped_number(mapped, record, SECTORS) << SECTOR_SHIFT;

	mapped_copy(mapped, record, DEVICE, row, BLOCK_DEVICE);
	/* A request that has no position, such as a flush, may hold -1. */
	row_set(row, BLOCK_SECTOR, sector == UINT64_MAX ? 0 : sector);
	if (mapped->fields[SECTORS])
		row_set(row, BLOCK_BYTES, bytes);
	set_operation(mapped, record, row, bytes || !mapped->fields[SECTORS]);
	return row;
}

static bool plain(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	add_io(mapped, record, batch);
	return true;
}

static bool ended(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	row_set(add_io(mapped, record, batch), BLOCK_ERROR, mapped_number(mapped, record, OWN));
	return true;
}

static bool completed(struct mapped *mapped, const struct ftrace_record *record,
		      struct batch *batch)
{
	mapped_note_interrupt(mapped, record, CONTEXT_DISK,
			      (uint32_t)mapped_number(mapped, record, DEVICE));
	return !mapped_wanted(mapped) || ended(mapped, record, batch);
}

/* The second key of mapping_memory.disks. */
enum {
	DISK_ABOVE,
	DISK_QUEUES
};

static bool queued(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	map_at(&mapped->memory->disks, mapped_number(mapped, record, DEVICE), DISK_QUEUES);
	if (mapped_wanted(mapped))
		add_io(mapped, record, batch);
	return true;
}

/*
 * NVMe's multipath traces the end of a bio under the number of its path, where blktrace has the
 * namespace. A path is a device that is remapped to, and yet never queues.
 */
static bool bio_ended(struct mapped *mapped, const struct ftrace_record *record,
		      struct batch *batch)
{
	const struct map *disks = &mapped->memory->disks;
	uint64_t device = mapped_number(mapped, record, DEVICE);
	const uint64_t *above = map_find(disks, device, DISK_ABOVE);

	ended(mapped, record, batch);
	if (above && map_find(disks, *above, DISK_QUEUES) && !map_find(disks, device, DISK_QUEUES))
		row_set(batch_row(batch, batch->count - 1), BLOCK_DEVICE, *above);
	return true;
}

static bool split(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	struct row row = add_io(mapped, record, batch);
	uint64_t at = mapped_number(mapped, record, OWN);

	row_set(row, SPLIT_SECTOR, at);
	row_set(row, BLOCK_BYTES, (at - row_value(row, BLOCK_SECTOR)) << SECTOR_SHIFT);
	return true;
}

static bool remapped(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	*map_at(&mapped->memory->disks, mapped_number(mapped, record, DEVICE), DISK_ABOVE) =
		mapped_number(mapped, record, OWN);
	if (!mapped_wanted(mapped))
		return true;
	struct row row = add_io(mapped, record, batch);

	mapped_copy(mapped, record, OWN, row, REMAP_FROM_DEVICE);
	mapped_copy(mapped, record, OWN + 1, row, REMAP_FROM_SECTOR);
	return true;
}

/* These two name no device. */
static bool plugged(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	mapped_copy(mapped, record, 0, mapped_add(mapped, record, batch), UNPLUG_REQUESTS);
	return true;
}

/* clang-format off */
#define IO "dev", "sector", "rwbs", "nr_sector"

const struct mapping block_mappings[] = {
	{ EVENT_BLOCK_QUEUE, "block", "block_bio_queue", queued, { IO }, MAPPING_ALWAYS },
	{ EVENT_BLOCK_GETRQ, "block", "block_getrq", plain, { IO } },
	{ EVENT_BLOCK_INSERT, "block", "block_rq_insert", plain, { IO } },
	{ EVENT_BLOCK_ISSUE, "block", "block_rq_issue", plain, { IO } },
	{ EVENT_BLOCK_COMPLETE, "block", "block_rq_complete", completed, { IO, "?error|errors" },
	  MAPPING_ALWAYS },
	{ EVENT_BLOCK_COMPLETE, "block", "block_bio_complete", bio_ended, { IO, "?error" } },
	{ EVENT_BLOCK_BACKMERGE, "block", "block_bio_backmerge", plain, { IO } },
	{ EVENT_BLOCK_BACKMERGE, "block", "block_rq_merge", plain, { IO }, MAPPING_OPTIONAL },
	{ EVENT_BLOCK_FRONTMERGE, "block", "block_bio_frontmerge", plain, { IO } },
	{ EVENT_BLOCK_SPLIT, "block", "block_split", split,
	  { "dev", "sector", "rwbs", "?nr_sector", "new_sector" } },
	{ EVENT_BLOCK_REMAP, "block", "block_bio_remap", remapped, { IO, "old_dev", "old_sector" },
	  MAPPING_ALWAYS },
	{ EVENT_BLOCK_REMAP, "block", "block_rq_remap", remapped, { IO, "old_dev", "old_sector" } },
	{ EVENT_BLOCK_REQUEUE, "block", "block_rq_requeue", ended, { IO, "?errors" } },
	{ EVENT_BLOCK_PLUG, "block", "block_plug", plugged },
	{ EVENT_BLOCK_UNPLUG, "block", "block_unplug", plugged, { "nr_rq" } },
	{ 0 },
};
/* clang-format on */

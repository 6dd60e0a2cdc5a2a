/* Works out each disk's check from the four readings. */
#include "capture/disk_tally.h"

#include "event/disk_check.h"

/* Besides a disk's requests, so many I/Os may be waiting for one, each of at most this size. */
#define WAITING_IOS 16
#define IO_BYTES_LEAST (2 << 20)

void disk_tally_free(struct disk_tally *tally)
{
	for (int moment = 0; moment < TALLY_MOMENTS; moment++)
		diskstats_free(&tally->readings[moment]);
	words_free(&tally->cgroups);
	map_free(&tally->queued);
	map_free(&tally->unfinished);
	map_free(&tally->identities);
}

void disk_tally_read(struct disk_tally *tally, enum tally_moment moment)
{
	if (!tally->cgroups.count)
		diskstats_read(&tally->readings[moment]);
	for (size_t i = 0; i < tally->cgroups.count; i++)
		diskstats_read_cgroup(&tally->readings[moment], tally->cgroups.items[i]);
}

void disk_tally_add(struct disk_tally *tally, uint32_t disk, unsigned op, uint32_t bytes)
{
	if (op > DISK_WRITE || !bytes)
		return;
	uint64_t *queued = map_at(&tally->queued, disk, op);

	if (!*queued && !map_find(&tally->identities, disk, 0))
		*map_at(&tally->identities, disk, 0) = device_identity(disk);
	*queued += bytes;
}

void disk_tally_add_unfinished(struct disk_tally *tally, uint32_t disk, uint64_t bytes)
{
	*map_at(&tally->unfinished, disk, 0) += bytes;
}

static uint64_t value_at(const struct map *map, uint32_t disk, unsigned subkey)
{
	const uint64_t *value = map_find(map, disk, subkey);

	return value ? *value : 0;
}

/* The devices whose counters make up what was recorded of a disk: itself, or some partitions. */
static void find_parts(uint32_t disk, const struct device_list *chosen, struct device_list *parts)
{
	if (!chosen->count || devices_contain(chosen, disk)) {
		*VECTOR_ADD(*parts) = disk;
		return;
	}
	for (size_t i = 0; i < chosen->count; i++)
		if (device_disk(chosen->items[i]) == disk)
			*VECTOR_ADD(*parts) = chosen->items[i];
}

static struct diskstats_line sum_of(const struct diskstats *reading,
				    const struct device_list *parts)
{
	struct diskstats_line sum = { 0 };

	for (size_t i = 0; i < reading->count; i++) {
		const struct diskstats_line *line = &reading->items[i];

		if (!devices_contain(parts, line->device))
			continue;
		sum.bytes[DISK_READ] += line->bytes[DISK_READ];
		sum.bytes[DISK_WRITE] += line->bytes[DISK_WRITE];
		sum.in_flight += line->in_flight;
	}
	return sum;
}

static uint64_t moved(const struct diskstats_line *from, const struct diskstats_line *to)
{
	return to->bytes[DISK_READ] - from->bytes[DISK_READ] + to->bytes[DISK_WRITE] -
	       from->bytes[DISK_WRITE];
}

/* io.stat counts an I/O when it is queued, as the trace does, and a disk when it is done. */
static uint64_t margin_of(const struct disk_tally *tally, uint32_t disk,
			  const struct diskstats_line *at)
{
	uint64_t margin = moved(&at[BEFORE_START], &at[AFTER_START]) +
			  moved(&at[BEFORE_STOP], &at[AFTER_STOP]);
	uint64_t requests = MAX(at[BEFORE_START].in_flight, at[AFTER_START].in_flight);

	if (tally->cgroups.count)
		return margin;
	if (requests)
		margin +=
			(requests + WAITING_IOS) *
			MAX(device_queue_setting(disk, "max_sectors_kb", 0) << 10, IO_BYTES_LEAST);
	return margin + value_at(&tally->unfinished, disk, 0);
}

/* Some drivers count nothing, others can be told not to, and a new disk counts from zero. */
static bool counters_hold(const struct disk_tally *tally, uint32_t disk,
			  const struct diskstats_line *at)
{
	const uint64_t *identity = map_find(&tally->identities, disk, 0);

	for (int moment = 1; moment < TALLY_MOMENTS; moment++)
		if (at[moment].bytes[DISK_READ] < at[moment - 1].bytes[DISK_READ] ||
		    at[moment].bytes[DISK_WRITE] < at[moment - 1].bytes[DISK_WRITE])
			return false;
	if (identity && *identity != device_identity(disk))
		return false;
	if (moved(&at[BEFORE_START], &at[AFTER_STOP]))
		return true;
	return identity && (at[AFTER_STOP].bytes[DISK_READ] || at[AFTER_STOP].bytes[DISK_WRITE]) &&
	       device_queue_setting(disk, "iostats", 1);
}

static void check_disk(const struct disk_tally *tally, uint32_t disk,
		       const struct device_list *parts, struct trace *trace)
{
	struct diskstats_line at[TALLY_MOMENTS];
	struct disk_check check;

	for (int moment = 0; moment < TALLY_MOMENTS; moment++)
		at[moment] = sum_of(&tally->readings[moment], parts);
	if (!counters_hold(tally, disk, at) || device_disk(disk) != disk)
		return;
	for (unsigned op = DISK_READ; op <= DISK_WRITE; op++) {
		check.start[op] = at[BEFORE_START].bytes[op];
		check.end[op] = at[AFTER_STOP].bytes[op];
		check.traced[op] = value_at(&tally->queued, disk, op);
	}
	check.margin = margin_of(tally, disk, at);
	device_note_name(trace, disk);
	disk_check_store(trace, tally->cgroups.count ? CHECK_OF_CGROUP : CHECK_OF_DISKS, disk,
			 &check);
}

void disk_tally_store(const struct disk_tally *tally, const struct device_list *chosen,
		      struct trace *trace)
{
	const struct diskstats *last = &tally->readings[AFTER_STOP];
	struct device_list parts = { 0 };

	for (size_t i = 0; i < last->count; i++) {
		parts.count = 0;
		find_parts(last->items[i].device, chosen, &parts);
		if (parts.count)
			check_disk(tally, last->items[i].device, &parts, trace);
	}
	VECTOR_FREE(parts);
}

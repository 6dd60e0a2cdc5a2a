/* Draws the I/Os of each block device, and counts them over time. */
#include "export/perfetto/disks.h"

#include "base/units.h"
#include "event/device_names.h"
#include "export/perfetto/track_pool.h"
#include "select/subject.h"

#define RATE_STEP_NS (10 * NS_PER_MS)
/* A value of `queued` has the number of I/Os with that key below, and an arrow above. */
#define ARROW_SHIFT 24

/* The bytes that complete in each step. */
struct rate {
	const char *name;
	track_id track;
	int64_t step_start;
	uint64_t bytes;
};

struct disk {
	track_id group;
	struct track_pool ios, requests;
	track_id depth_track;
	uint64_t depth;
	int64_t depth_time;
	struct rate reads, writes;
};

struct disk_tracks {
	struct packets *packets;
	VECTOR(struct disk) all;
	struct map by_device; /* index + 1 */
	struct map queued;    /* the I/Os that the depths count, by queue time and position */
	string_id read, write, owner, owner_pid, unfinished;
};

struct disk_tracks *disk_tracks_create(struct packets *packets)
{
	struct disk_tracks *disks = NEW(struct disk_tracks);

	disks->packets = packets;
	disks->read = trace_name(packets->trace, "read");
	disks->write = trace_name(packets->trace, "write");
	disks->owner = trace_name(packets->trace, "owner");
	disks->owner_pid = trace_name(packets->trace, "owner_pid");
	disks->unfinished = trace_name(packets->trace, "unfinished");
	return disks;
}

void disk_tracks_destroy(struct disk_tracks *disks)
{
	for (size_t i = 0; i < disks->all.count; i++) {
		track_pool_free(&disks->all.items[i].ios);
		track_pool_free(&disks->all.items[i].requests);
	}
	VECTOR_FREE(disks->all);
	map_free(&disks->by_device);
	map_free(&disks->queued);
	free(disks);
}

static void add_disk(struct disk_tracks *disks, uint64_t device)
{
	const char *name = device_name(disks->packets->trace, device);
	AUTO(free)
	char *title = memory_format("Disk %s%s%u,%u%s", name ? name : "", name ? " (" : "",
				    device_major(device), device_minor(device), name ? ")" : "");
	track_id group = track_add(disks->packets, 0, title, NULL);

	*VECTOR_ADD(disks->all) = (struct disk){
		.group = group,
		.ios = { group, "I/O" },
		.requests = { group, "Requests" },
		.reads = { "Read throughput" },
		.writes = { "Write throughput" },
	};
}

static struct disk *disk_of(struct disk_tracks *disks, uint64_t device)
{
	uint64_t *index = map_at(&disks->by_device, device, 0);

	if (!*index) {
		add_disk(disks, device);
		*index = disks->all.count;
	}
	return &disks->all.items[*index - 1];
}

static void set_depth(struct packets *packets, struct disk *disk, int64_t time, uint64_t depth)
{
	if (!disk->depth_track)
		disk->depth_track = track_add(packets, disk->group, "Queue depth", "I/Os");
	disk->depth = depth;
	disk->depth_time = MAX(disk->depth_time, time);
	counter_set(packets, disk->depth_track, disk->depth_time, depth);
}

static void end_step(struct packets *packets, struct rate *rate, bool then_idle)
{
	if (!rate->bytes)
		return;
	counter_set(packets, rate->track, rate->step_start,
		    rate->bytes * (NS_PER_S / RATE_STEP_NS));
	if (then_idle)
		counter_set(packets, rate->track, saturating_add(rate->step_start, RATE_STEP_NS),
			    0);
	rate->bytes = 0;
}

static void add_to_rate(struct packets *packets, struct disk *disk, struct rate *rate, int64_t time,
			uint64_t bytes)
{
	int64_t start = (int64_t)packet_time(packets->trace->info.start);
	int64_t step_start = MAX(time, start) - (MAX(time, start) - start) % RATE_STEP_NS;

	if (!rate->track)
		rate->track = track_add(packets, disk->group, rate->name, "B/s");
	if (step_start > rate->step_start) {
		end_step(packets, rate, step_start - rate->step_start > RATE_STEP_NS);
		rate->step_start = step_start;
	}
	rate->bytes += bytes;
}

static uint64_t position(uint64_t device, uint64_t sector)
{
	return device << 32 ^ sector;
}

void disk_tracks_queue(struct disk_tracks *disks, const struct batch *batch, uint32_t event,
		       uint64_t arrow)
{
	struct row row = batch_row(batch, event);
	uint64_t device = row_get(row, BLOCK_DEVICE);
	struct disk *disk = disk_of(disks, device);
	uint64_t *queued = map_at(&disks->queued, (uint64_t)batch->time[event],
				  position(device, row_get(row, BLOCK_SECTOR)));

	*queued += *queued ? 1 : arrow << ARROW_SHIFT | 1;
	set_depth(disks->packets, disk, batch->time[event], disk->depth + 1);
}

/* Returns the arrow that ends at this I/O, or 0. */
static uint64_t leave_queue(struct disk_tracks *disks, struct row io, int64_t begin, int64_t end)
{
	uint64_t device = row_get(io, IOS_DEVICE);
	uint64_t place = position(device, row_get(io, IOS_SECTOR));
	uint64_t *queued = map_find(&disks->queued, (uint64_t)begin, place);

	if (!queued)
		return 0;
	uint64_t arrow = *queued >> ARROW_SHIFT;
	struct disk *disk = disk_of(disks, device);

	*queued = (*queued & (BIT(ARROW_SHIFT) - 1)) - 1;
	if (!*queued)
		map_remove(&disks->queued, (uint64_t)begin, place);
	set_depth(disks->packets, disk, end, disk->depth - (disk->depth > 0));
	return arrow;
}

/* Where the rows of `ios` and of `requests` have what both have. */
struct shape {
	unsigned device, op, duration, error;
};

static const struct shape io_shape = { IOS_DEVICE, IOS_OP, IOS_Q2C, IOS_ERROR };
static const struct shape request_shape = { REQUESTS_DEVICE, REQUESTS_OP, REQUESTS_D2C,
					    REQUESTS_ERROR };

static int64_t end_of(const struct batch *batch, uint32_t result, const struct shape *shape)
{
	struct row row = batch_row(batch, result);
	uint32_t ended_by = batch->ended_by[result];
	int64_t begin = batch->time[result];

	if (row_has(row, shape->duration))
		return saturating_add(begin, MAX((int64_t)row_value(row, shape->duration), 0));
	/* It was open for as long as anything is known of it: up to a loss, or the trace's end. */
	return MAX(begin, ended_by == NO_EVENT ? batch->trace->info.end : batch->time[ended_by]);
}

static void draw(struct disk_tracks *disks, struct track_pool *pool, const struct batch *batch,
		 uint32_t result, const struct shape *shape, uint64_t arrow)
{
	const struct task_info *owner = trace_task_info(batch->trace, batch->task_info[result]);
	struct packets *packets = disks->packets;
	struct row row = batch_row(batch, result);
	int64_t begin = batch->time[result], end = end_of(batch, result, shape);
	track_id track = track_pool_take(pool, packets, begin, end);
	uint64_t needless = BIT(shape->device) | BIT(shape->op) | BIT(shape->duration) |
			    (row_get(row, shape->error) ? 0 : BIT(shape->error)) |
			    (shape == &io_shape ? IOS_BTT_PHASES : 0);

	event_open(packets, PB_SLICE_BEGIN, track, begin, (string_id)row_get(row, shape->op));
	if (owner->comm != STRING_EMPTY)
		event_detail(packets, disks->owner, FIELD_STRING, owner->comm);
	if (subject_pid(owner) != ID_UNKNOWN)
		event_detail(packets, disks->owner_pid, FIELD_INT, (uint64_t)subject_pid(owner));
	event_fields(packets, batch, result, needless);
	if (!row_has(row, shape->duration))
		event_detail(packets, disks->unfinished, FIELD_BOOL, true);
	if (arrow)
		event_arrow_to(packets, arrow);
	event_close(packets);
	slice_end(packets, track, end);
}

void disk_tracks_end(struct disk_tracks *disks, const struct batch *batch, uint32_t result,
		     bool selected)
{
	struct row io = batch_row(batch, result);
	int64_t end = end_of(batch, result, &io_shape);
	uint64_t arrow = leave_queue(disks, io, batch->time[result], end);

	if (!selected)
		return;
	struct disk *disk = disk_of(disks, row_get(io, IOS_DEVICE));
	uint64_t op = row_get(io, IOS_OP), bytes = row_get(io, IOS_BYTES);

	draw(disks, &disk->ios, batch, result, &io_shape, arrow);
	if (row_has(io, IOS_Q2C) && bytes && (op == disks->read || op == disks->write))
		add_to_rate(disks->packets, disk, op == disks->read ? &disk->reads : &disk->writes,
			    end, bytes);
}

void disk_tracks_request(struct disk_tracks *disks, const struct batch *batch, uint32_t result)
{
	struct disk *disk = disk_of(disks, row_get(batch_row(batch, result), REQUESTS_DEVICE));

	draw(disks, &disk->requests, batch, result, &request_shape, 0);
}

void disk_tracks_finish(struct disk_tracks *disks)
{
	for (size_t i = 0; i < disks->all.count; i++) {
		end_step(disks->packets, &disks->all.items[i].reads, true);
		end_step(disks->packets, &disks->all.items[i].writes, true);
	}
}

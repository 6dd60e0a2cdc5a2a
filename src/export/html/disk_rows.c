/* Feeds the accumulators of analysis/block, adds heat maps, and writes their rows. */
#include "export/html/disk_rows.h"

#include "analysis/block/disks.h"
#include "analysis/block/usage.h"
#include "event/device_names.h"
#include "export/html/throughput.h"

#define CHARTED_DISKS 8 /* the busiest */
#define HEATS_MAX 256   /* the first devices to complete an I/O */
#define SLOWEST_IOS 50

struct slow_io {
	int64_t time;
	actor_id owner;
	uint64_t present, fields[FIELDS_MAX];
};

struct disk_rows {
	struct trace *trace;
	struct timeline *timeline;
	struct disk_totals *disks;
	struct usage *owners, *files;
	struct throughput *throughput;
	VECTOR(struct heat) heats;
	struct map heat_places; /* by device */
	struct slow_io slowest[SLOWEST_IOS];
	size_t slow_count;
};

#define SLOW_FIELDS                                                                                \
	(BIT(IOS_DEVICE) | BIT(IOS_OP) | BIT(IOS_BYTES) | BIT(IOS_PATH) | BIT(IOS_Q2D) |           \
	 BIT(IOS_D2C) | BIT(IOS_Q2C) | BIT(IOS_ERROR) | BIT(IOS_KIND))

struct disk_rows *disk_rows_create(struct pipeline *pipeline, struct trace *trace,
				   struct timeline *timeline)
{
	struct disk_rows *it = NEW(struct disk_rows);

	it->trace = trace;
	it->timeline = timeline;
	it->disks = disk_totals_create(pipeline, trace, false);
	it->owners = usage_create(pipeline, trace, USAGE_BY_OWNER);
	it->files = usage_create(pipeline, trace, USAGE_BY_FILE);
	it->throughput = throughput_create(pipeline, trace, timeline);
	pipeline_want(pipeline, RESULT_IOS, SLOW_FIELDS);
	return it;
}

void disk_rows_destroy(struct disk_rows *it)
{
	disk_totals_destroy(it->disks);
	usage_destroy(it->owners);
	usage_destroy(it->files);
	throughput_destroy(it->throughput);
	VECTOR_FREE(it->heats);
	map_free(&it->heat_places);
	free(it);
}

static struct heat *find_heat(const struct disk_rows *it, uint64_t device)
{
	const uint64_t *place = map_find(&it->heat_places, device, 0);

	return place ? &it->heats.items[*place] : NULL;
}

static void offer_slow_io(struct disk_rows *it, const struct batch *batch, uint32_t result)
{
	struct row io = batch_row(batch, result);
	size_t place = it->slow_count;

	while (place && it->slowest[place - 1].fields[IOS_Q2C] < row_value(io, IOS_Q2C))
		place--;
	if (place == SLOWEST_IOS)
		return;
	struct slow_io *slow = &it->slowest[place];

	it->slow_count = MIN(it->slow_count + 1, SLOWEST_IOS);
	memmove(slow + 1, slow, (it->slow_count - place - 1) * sizeof(*slow));
	*slow = (struct slow_io){ batch->time[result], batch->actor[result],
				  row_present(io) & SLOW_FIELDS };
	EACH_BIT(field, slow->present)
		slow->fields[field] = row_value(io, field);
}

static void add_completed(struct disk_rows *it, const struct batch *batch, uint32_t result)
{
	struct row io = batch_row(batch, result);
	uint64_t device = row_get(io, IOS_DEVICE);
	struct heat *heat = find_heat(it, device);

	if (!heat && it->heats.count < HEATS_MAX) {
		*map_at(&it->heat_places, device, 0) = it->heats.count;
		heat = VECTOR_ADD(it->heats);
	}
	if (heat)
		heat_add(heat, it->timeline, timeline_step(it->timeline, batch->time[result]),
			 row_value(io, IOS_Q2C));
	offer_slow_io(it, batch, result);
}

void disk_rows_add(struct disk_rows *it, const struct batch *batch)
{
	bool any = batch_has(batch, RESULT_IOS) || batch_has(batch, RESULT_REQUESTS);

	for (type_id type = EVENT_BLOCK_QUEUE; type_is_block(type); type++)
		any |= batch_has(batch, type);
	if (!any)
		return;
	disk_totals_add(it->disks, batch);
	usage_add(it->owners, batch, 0, batch->first_result);
	usage_add(it->files, batch, 0, batch->first_result);
	throughput_add(it->throughput, batch);
	for (uint32_t i = batch->first_result; i < batch->count; i++)
		if (batch->type[i] == RESULT_IOS && row_has(batch_row(batch, i), IOS_Q2C))
			add_completed(it, batch, i);
}

static const struct column device_columns[] = {
	{ "device", FIELD_DEVICE },      { "name", FIELD_STRING },
	{ "charted", FIELD_BOOL },       { "reads", FIELD_UINT },
	{ "read_bytes", FIELD_SIZE },    { "writes", FIELD_UINT },
	{ "write_bytes", FIELD_SIZE },   { "discards", FIELD_UINT },
	{ "discard_bytes", FIELD_SIZE }, { "flushes", FIELD_UINT },
	{ "errors", FIELD_UINT },        { "unfinished", FIELD_UINT },
};

static const struct column latency_columns[] = {
	{ "device", FIELD_DEVICE }, { "stage", FIELD_STRING },  { "count", FIELD_UINT },
	{ "min", FIELD_DURATION },  { "mean", FIELD_DURATION }, { "p50", FIELD_DURATION },
	{ "p90", FIELD_DURATION },  { "p99", FIELD_DURATION },  { "max", FIELD_DURATION },
};

static void write_charts(struct disk_rows *it, const struct disk *disk, struct page_rows *rows)
{
	const struct heat *heat = find_heat(it, disk->device);

	for (enum latency_stage stage = STAGE_Q2D; stage <= STAGE_Q2C; stage++) {
		const struct histogram *times = &disk->stages[stage];

		if (times->count)
			PAGE_ROW(rows, "latency", latency_columns, cell_number(disk->device),
				 cell_string(latency_stage_names[stage]), cell_number(times->count),
				 cell_number(times->min), cell_number(times->sum / times->count),
				 cell_number(histogram_percentile(times, 50)),
				 cell_number(histogram_percentile(times, 90)),
				 cell_number(histogram_percentile(times, 99)),
				 cell_number(times->max));
	}
	if (heat)
		page_heat(rows, it->timeline, heat, cell_number(disk->device));
	throughput_write(it->throughput, disk->device, rows);
}

static int busiest_first(const void *a, const void *b)
{
	const struct disk *left = *(const struct disk *const *)a;
	const struct disk *right = *(const struct disk *const *)b;
	int order = COMPARE(right->read_bytes + right->write_bytes,
			    left->read_bytes + left->write_bytes);

	return order ? order : COMPARE(left->device, right->device);
}

static void write_devices(struct disk_rows *it, struct page_rows *rows)
{
	size_t count;
	const struct disk *disks = disk_totals_finish(it->disks, &count);
	AUTO(free) const struct disk **order = NEW_ARRAY(const struct disk *, count + 1);

	for (size_t i = 0; i < count; i++)
		order[i] = &disks[i];
	qsort(order, count, sizeof(const struct disk *), busiest_first);
	page_total(rows, "devices", count);
	for (size_t i = 0; i < MIN(count, PAGE_TABLE_ROWS); i++) {
		const struct disk *disk = order[i];

		PAGE_ROW(rows, "devices", device_columns, cell_number(disk->device),
			 cell_string(device_name(it->trace, disk->device)),
			 cell_number(i < CHARTED_DISKS), cell_number(disk->reads),
			 cell_number(disk->read_bytes), cell_number(disk->writes),
			 cell_number(disk->write_bytes), cell_number(disk->discards),
			 cell_number(disk->discard_bytes), cell_number(disk->flushes),
			 cell_number(disk->errors), cell_number(disk->unfinished));
		if (i < CHARTED_DISKS)
			write_charts(it, disk, rows);
	}
}

static const struct column usage_columns[] = {
	{ "device", FIELD_DEVICE },    { "kind", FIELD_STRING }, { "pid", FIELD_INT },
	{ "comm", FIELD_STRING },      { "path", FIELD_STRING }, { "read_bytes", FIELD_SIZE },
	{ "write_bytes", FIELD_SIZE },
};

static void write_usage_row(const struct trace *trace, const char *section,
			    const struct usage_row *row, struct page_rows *rows)
{
	const struct actor *owner = trace_actor(trace, row->owner);

	PAGE_ROW(rows, section, usage_columns, cell_number(row->device),
		 cell_name(trace, row->kind), cell_id(process_number(owner)),
		 cell_name(trace, owner->comm), cell_name(trace, row->path),
		 cell_number(row->read_bytes), cell_number(row->write_bytes));
}

static void write_usage(const struct trace *trace, struct usage *usage, const char *section,
			struct page_rows *rows)
{
	size_t count, path_bytes = 0;
	const struct usage_row *all = usage_rows(usage, &count);

	page_total(rows, section, count);
	for (size_t i = 0;
	     i < MIN(count, PAGE_TABLE_ROWS) && page_path_fits(trace, all[i].path, &path_bytes);
	     i++)
		write_usage_row(trace, section, &all[i], rows);
}

/* It need not be among the rows that the table has room for. */
static void write_top_writer(struct disk_rows *it, struct page_rows *rows)
{
	size_t count;
	const struct usage_row *all = usage_rows(it->owners, &count), *top = NULL;

	for (size_t i = 0; i < count; i++)
		if (all[i].owner != ACTOR_NONE && all[i].write_bytes > (top ? top->write_bytes : 0))
			top = &all[i];
	if (top)
		write_usage_row(it->trace,
				usage_lacks_owners(it->owners) ? "top_submitter" : "top_writer",
				top, rows);
}

static const struct column slow_columns[] = {
	{ "time", FIELD_TIME },     { "pid", FIELD_INT },      { "comm", FIELD_STRING },
	{ "device", FIELD_DEVICE }, { "op", FIELD_STRING },    { "kind", FIELD_STRING },
	{ "bytes", FIELD_SIZE },    { "path", FIELD_STRING },  { "q2d", FIELD_DURATION },
	{ "d2c", FIELD_DURATION },  { "q2c", FIELD_DURATION }, { "error", FIELD_RESULT },
};

static struct cell slow_cell(const struct trace *trace, const struct slow_io *io, unsigned field)
{
	if (kind_is_name(ios_fields[field].kind))
		return cell_name(trace, io->fields[field]);
	return cell_if(io->present & BIT(field), io->fields[field]);
}

static void write_slowest(const struct disk_rows *it, struct page_rows *rows)
{
	const struct trace *trace = it->trace;
	size_t path_bytes = 0;

	for (const struct slow_io *io = it->slowest; io < it->slowest + it->slow_count; io++) {
		const struct actor *owner = trace_actor(trace, io->owner);

		if (!page_path_fits(trace, (string_id)io->fields[IOS_PATH], &path_bytes))
			return;
		PAGE_ROW(rows, "slow_ios", slow_columns, cell_number((uint64_t)io->time),
			 cell_id(process_number(owner)), cell_name(trace, owner->comm),
			 slow_cell(trace, io, IOS_DEVICE), slow_cell(trace, io, IOS_OP),
			 slow_cell(trace, io, IOS_KIND), slow_cell(trace, io, IOS_BYTES),
			 slow_cell(trace, io, IOS_PATH), slow_cell(trace, io, IOS_Q2D),
			 slow_cell(trace, io, IOS_D2C), slow_cell(trace, io, IOS_Q2C),
			 slow_cell(trace, io, IOS_ERROR));
	}
}

void disk_rows_write(struct disk_rows *it, struct page_rows *rows)
{
	throughput_finish(it->throughput);
	write_devices(it, rows);
	write_usage(it->trace, it->owners, "owners", rows);
	write_usage(it->trace, it->files, "disk_files", rows);
	write_top_writer(it, rows);
	write_slowest(it, rows);
}

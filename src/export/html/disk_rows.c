/* Gathers heat maps, owners and the slowest I/Os, and writes them beside a summary's disks. */
#include "export/html/disk_rows.h"

#include "export/html/throughput.h"
#include "select/subject.h"

#define CHARTED_DISKS 8 /* the busiest */
#define HEATS_MAX 256   /* the first devices to complete an I/O */
#define SLOWEST_IOS 50

struct slow_io {
	int64_t time;
	task_info_id owner;
	uint64_t present, fields[FIELDS_MAX];
};

struct disk_rows {
	struct trace *trace;
	struct timeline *timeline;
	struct usage *owners;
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
	struct disk_rows *disks = NEW(struct disk_rows);

	disks->trace = trace;
	disks->timeline = timeline;
	disks->owners = usage_create(pipeline, trace, USAGE_BY_OWNER);
	disks->throughput = throughput_create(pipeline, trace, timeline);
	pipeline_want(pipeline, RESULT_IOS, SLOW_FIELDS);
	return disks;
}

void disk_rows_destroy(struct disk_rows *disks)
{
	usage_destroy(disks->owners);
	throughput_destroy(disks->throughput);
	VECTOR_FREE(disks->heats);
	map_free(&disks->heat_places);
	free(disks);
}

static struct heat *find_heat(const struct disk_rows *disks, uint64_t device)
{
	const uint64_t *place = map_find(&disks->heat_places, device, 0);

	return place ? &disks->heats.items[*place] : NULL;
}

static void offer_slow_io(struct disk_rows *disks, const struct batch *batch, uint32_t result)
{
	struct row io = batch_row(batch, result);
	size_t place = disks->slow_count;

	while (place && disks->slowest[place - 1].fields[IOS_Q2C] < row_value(io, IOS_Q2C))
		place--;
	if (place == SLOWEST_IOS)
		return;
	struct slow_io *slow = &disks->slowest[place];

	disks->slow_count = MIN(disks->slow_count + 1, SLOWEST_IOS);
	memmove(slow + 1, slow, (disks->slow_count - place - 1) * sizeof(*slow));
	*slow = (struct slow_io){ batch->time[result], batch->task_info[result],
				  row_present(io) & SLOW_FIELDS };
	EACH_BIT(field, slow->present)
		slow->fields[field] = row_value(io, field);
}

static void add_completed(struct disk_rows *disks, const struct batch *batch, uint32_t result)
{
	struct row io = batch_row(batch, result);
	uint64_t device = row_get(io, IOS_DEVICE);
	struct heat *heat = find_heat(disks, device);

	if (!heat && disks->heats.count < HEATS_MAX) {
		*map_at(&disks->heat_places, device, 0) = disks->heats.count;
		heat = VECTOR_ADD(disks->heats);
	}
	if (heat)
		heat_add(heat, disks->timeline, timeline_step(disks->timeline, batch->time[result]),
			 row_value(io, IOS_Q2C));
	offer_slow_io(disks, batch, result);
}

void disk_rows_add(struct disk_rows *disks, const struct batch *batch)
{
	if (!batch_has(batch, RESULT_IOS) && !batch_has(batch, EVENT_BLOCK_QUEUE) &&
	    !batch_has(batch, EVENT_BLOCK_EXTENT))
		return;
	usage_add(disks->owners, batch, 0, batch->first_result);
	throughput_add(disks->throughput, batch);
	for (uint32_t i = batch->first_result; i < batch->count; i++)
		if (batch->type[i] == RESULT_IOS && row_has(batch_row(batch, i), IOS_Q2C))
			add_completed(disks, batch, i);
}

static const struct column charted_columns[] = { { "device", FIELD_DEVICE } };

static const struct column latency_columns[] = {
	{ "device", FIELD_DEVICE }, { "stage", FIELD_STRING },  { "count", FIELD_UINT },
	{ "min", FIELD_DURATION },  { "mean", FIELD_DURATION }, { "p50", FIELD_DURATION },
	{ "p90", FIELD_DURATION },  { "p99", FIELD_DURATION },  { "max", FIELD_DURATION },
};

static void write_charts(struct disk_rows *disks, const struct disk *disk, struct page_rows *rows)
{
	const struct heat *heat = find_heat(disks, disk->device);

	PAGE_ROW(rows, "charted", charted_columns, cell_number(disk->device));
	for (enum latency_phase phase = PHASE_Q2D; phase <= PHASE_Q2C; phase++) {
		const struct histogram *times = &disk->phases[phase];

		if (times->count)
			PAGE_ROW(rows, "latency", latency_columns, cell_number(disk->device),
				 cell_string(latency_phase_names[phase]), cell_number(times->count),
				 cell_number(times->min), cell_number(times->sum / times->count),
				 cell_number(histogram_percentile(times, 50)),
				 cell_number(histogram_percentile(times, 90)),
				 cell_number(histogram_percentile(times, 99)),
				 cell_number(times->max));
	}
	if (heat)
		page_heat(rows, disks->timeline, heat, cell_number(disk->device));
	throughput_write(disks->throughput, disk->device, rows);
}

static int busiest_first(const void *a, const void *b)
{
	const struct disk *left = *(const struct disk *const *)a;
	const struct disk *right = *(const struct disk *const *)b;
	int order = COMPARE(right->read_bytes + right->write_bytes,
			    left->read_bytes + left->write_bytes);

	return order ? order : COMPARE(left->device, right->device);
}

static void write_busiest(struct disk_rows *disks, const struct summary *summary,
			  struct page_rows *rows)
{
	size_t count = summary->disk_count;
	AUTO(free) const struct disk **order = NEW_ARRAY(const struct disk *, count + 1);

	for (size_t i = 0; i < count; i++)
		order[i] = &summary->disks[i];
	qsort(order, count, sizeof(const struct disk *), busiest_first);
	for (size_t i = 0; i < MIN(count, CHARTED_DISKS); i++)
		write_charts(disks, order[i], rows);
}

static const struct column owner_columns[] = {
	{ "device", FIELD_DEVICE }, { "kind", FIELD_STRING },     { "pid", FIELD_INT },
	{ "comm", FIELD_STRING },   { "read_bytes", FIELD_SIZE }, { "write_bytes", FIELD_SIZE },
};

static void write_owner(const struct trace *trace, const char *section, const struct usage_row *row,
			struct page_rows *rows)
{
	const struct task_info *owner = trace_task_info(trace, row->owner);

	PAGE_ROW(rows, section, owner_columns, cell_number(row->device),
		 cell_name(trace, row->kind), cell_id(subject_pid(owner)),
		 cell_name(trace, owner->comm), cell_number(row->read_bytes),
		 cell_number(row->write_bytes));
}

/* The top writer need not be among the rows that the table has room for. */
static void write_owners(struct disk_rows *disks, struct page_rows *rows)
{
	size_t count;
	const struct usage_row *all = usage_rows(disks->owners, &count), *top = NULL;

	page_total(rows, "owners", count);
	for (size_t i = 0; i < count; i++) {
		if (i < PAGE_TABLE_ROWS)
			write_owner(disks->trace, "owners", &all[i], rows);
		if (all[i].owner != TASK_INFO_NONE &&
		    all[i].write_bytes > (top ? top->write_bytes : 0))
			top = &all[i];
	}
	if (top)
		write_owner(disks->trace,
			    usage_lacks_owners(disks->owners) ? "top_submitter" : "top_writer", top,
			    rows);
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

static void write_slowest(const struct disk_rows *disks, struct page_rows *rows)
{
	const struct trace *trace = disks->trace;
	size_t path_bytes = 0;

	for (const struct slow_io *io = disks->slowest; io < disks->slowest + disks->slow_count;
	     io++) {
		const struct task_info *owner = trace_task_info(trace, io->owner);

		if (!page_path_fits(trace, (string_id)io->fields[IOS_PATH], &path_bytes))
			return;
		PAGE_ROW(rows, "slow_ios", slow_columns, cell_number((uint64_t)io->time),
			 cell_id(subject_pid(owner)), cell_name(trace, owner->comm),
			 slow_cell(trace, io, IOS_DEVICE), slow_cell(trace, io, IOS_OP),
			 slow_cell(trace, io, IOS_KIND), slow_cell(trace, io, IOS_BYTES),
			 slow_cell(trace, io, IOS_PATH), slow_cell(trace, io, IOS_Q2D),
			 slow_cell(trace, io, IOS_D2C), slow_cell(trace, io, IOS_Q2C),
			 slow_cell(trace, io, IOS_ERROR));
	}
}

void disk_rows_write(struct disk_rows *disks, const struct summary *summary, struct page_rows *rows)
{
	throughput_finish(disks->throughput);
	write_busiest(disks, summary, rows);
	write_owners(disks, rows);
	write_slowest(disks, rows);
}

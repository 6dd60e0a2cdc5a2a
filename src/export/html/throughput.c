/* Empties a table of usage into series, once for each step of the time axis. */
#include "export/html/throughput.h"

#include "answers/io/usage.h"
#include "select/subject.h"

#define SHOWN_PROCESSES 7
/* A series takes 2 KiB. Past the first number only busy processes get one, up to the second. */
#define ANY_PROCESSES 2048
#define PROCESSES_MAX 8192
#define BUSY_BYTES (1 << 20)

/* A process, a kind of I/O that has no owner, or a device as a whole (no `kind`). */
struct flow {
	uint64_t device, bytes;
	string_id kind, comm;
	int32_t pid;
	series_id reads, writes;
};

struct throughput {
	struct trace *trace;
	struct axis *axis;
	struct answer *usage;
	int64_t usage_time; /* within the step that `usage` is counting */
	VECTOR(struct flow) flows;
	struct map places; /* in `flows`, plus 1 */
};

static const struct column columns[] = {
	{ "device", FIELD_DEVICE }, { "op", FIELD_STRING },   { "kind", FIELD_STRING },
	{ "pid", FIELD_INT },       { "comm", FIELD_STRING }, { "values", FIELD_TEXT, COLUMN_JSON },
};

struct throughput *throughput_create(const struct answer_options *options, struct axis *axis)
{
	struct throughput *throughput = NEW(struct throughput);

	throughput->trace = options->trace;
	throughput->axis = axis;
	throughput->usage = answer_create(question_find("owners"), options);
	return throughput;
}

void throughput_destroy(struct throughput *throughput)
{
	answer_destroy(throughput->usage);
	VECTOR_FREE(throughput->flows);
	map_free(&throughput->places);
	free(throughput);
}

static void add_to_flow(struct throughput *throughput, struct flow key, const uint64_t *row)
{
	uint64_t where = key.device << 32 | key.kind, who = (uint64_t)key.pid << 32 | key.comm;
	uint64_t bytes = row[OWNER_READ] + row[OWNER_WRITTEN];
	size_t room = bytes >= BUSY_BYTES || !key.kind ? PROCESSES_MAX : ANY_PROCESSES;
	uint64_t *place = throughput->flows.count < room
				  ? map_at(&throughput->places, where, who)
				  : map_find(&throughput->places, where, who);

	if (!place)
		return;
	if (!*place) {
		*VECTOR_ADD(throughput->flows) = key;
		*place = throughput->flows.count;
	}
	struct flow *flow = &throughput->flows.items[*place - 1];
	unsigned step = axis_step(throughput->axis, throughput->usage_time);

	flow->bytes += bytes;
	if (row[OWNER_READ])
		axis_add(throughput->axis, &flow->reads, step, row[OWNER_READ]);
	if (row[OWNER_WRITTEN])
		axis_add(throughput->axis, &flow->writes, step, row[OWNER_WRITTEN]);
}

static void end_step(struct throughput *throughput)
{
	struct answer *usage = throughput->usage;

	for (size_t i = 0; i < usage->rows.count; i++) {
		const uint64_t *row = usage->rows.items[i]->values;
		const struct task_info *owner =
			trace_task_info(usage->trace, usage->rows.items[i]->who);
		struct flow flow = { row[OWNER_DEVICE], .pid = ID_UNKNOWN };

		add_to_flow(throughput, flow, row);
		flow.kind = (string_id)row[OWNER_KIND];
		flow.comm = owner->comm;
		flow.pid = subject_pid(owner);
		add_to_flow(throughput, flow, row);
	}
	answer_clear(usage);
}

void throughput_add(struct throughput *throughput, const struct batch *batch)
{
	const struct axis *axis = throughput->axis;
	unsigned step = axis_step(axis, throughput->usage_time);
	uint32_t first = 0;

	if (!batch_has(batch, EVENT_BLOCK_QUEUE) && !batch_has(batch, EVENT_BLOCK_EXTENT))
		return;
	for (uint32_t i = 0; i < batch->first_result; i++) {
		if (!type_is_block(batch->type[i]) || axis_step(axis, batch->time[i]) <= step)
			continue;
		answer_add_part(throughput->usage, batch, first, i);
		end_step(throughput);
		first = i;
		throughput->usage_time = batch->time[i];
		step = axis_step(axis, batch->time[i]);
	}
	answer_add_part(throughput->usage, batch, first, batch->first_result);
}

static int busiest_first(const void *a, const void *b)
{
	const struct flow *left = a, *right = b;

	return left->bytes != right->bytes ? COMPARE(right->bytes, left->bytes)
					   : COMPARE(left->kind, right->kind);
}

void throughput_finish(struct throughput *throughput)
{
	end_step(throughput);
	VECTOR_SORT(throughput->flows, busiest_first);
}

static void write_series(const struct throughput *throughput, const struct flow *flow,
			 const char *op, series_id series, struct page_rows *rows)
{
	if (series)
		PAGE_ROW(rows, "throughput", columns, cell_number(flow->device), cell_string(op),
			 cell_name(throughput->trace, flow->kind), cell_id(flow->pid),
			 cell_name(throughput->trace, flow->comm),
			 cell_series(rows, throughput->axis, series));
}

void throughput_write(struct throughput *throughput, uint64_t device, struct page_rows *rows)
{
	for (size_t i = 0, shown = 0; i < throughput->flows.count && shown <= SHOWN_PROCESSES;
	     i++) {
		const struct flow *flow = &throughput->flows.items[i];

		if (flow->device != device)
			continue;
		write_series(throughput, flow, "read", flow->reads, rows);
		write_series(throughput, flow, "write", flow->writes, rows);
		shown++;
	}
}

/* Gathers what is known of each task, and a digest of the events. */
#include "dataset/catalog.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "dataset/pass.h"

struct task_row {
	struct actor actor; /* at its last event */
	uint64_t events;
	int64_t first_time, last_time;
	struct cell ppid, path, cgroup, code, signal;
};

struct census {
	struct pass *pass; /* holds the names */
	VECTOR(struct task_row) tasks;
	struct map rows_by_task;
	VECTOR(uint32_t) rows_by_actor; /* plus one */
	uint64_t digest[2];
	char trace_id[TRACE_ID_LENGTH + 1];
};

static const struct db_column task_columns[] = {
	{ "task", DB_INTEGER, true },
	{ "pid" },
	{ "tid" },
	{ "comm", DB_TEXT },
	{ "ppid" },
	{ "path", DB_TEXT },
	{ "cgroup", DB_TEXT },
	{ "events" },
	{ "first_time" },
	{ "last_time" },
	{ "code" },
	{ "signal" },
};

static const struct db_column info_columns[] = {
	{ "host", DB_TEXT },
	{ "trace_id", DB_TEXT },
	{ "events" },
	{ "lost" },
	{ "complete" },
	{ "start" },
	{ "end" },
	{ "clock", DB_TEXT },
	{ "wall_start" },
	{ "cpus" },
	{ "kernel", DB_TEXT },
	{ "machine", DB_TEXT },
	{ "command", DB_TEXT },
	{ "format", DB_TEXT },
};

enum {
	INFO_TRACE_ID = 1,
	INFO_COMPLETE = 4
};

void census_describe(struct data_table *table)
{
	bool tasks = table->content == CONTENT_TASKS;
	const struct db_column *columns = tasks ? task_columns : info_columns;

	for (size_t i = 0; i < (tasks ? ARRAY_COUNT(task_columns) : ARRAY_COUNT(info_columns)); i++)
		db_table_add(&table->schema, columns[i].name, columns[i].type, columns[i].required);
	table->rows_guess = tasks ? 500 : 1;
}

bool census_needed(enum table_content content, uint64_t columns)
{
	/* Damage may be anywhere, so `complete` too takes a reading of the whole. */
	return content == CONTENT_TASKS || columns & (BIT(INFO_TRACE_ID) | BIT(INFO_COMPLETE));
}

static uint32_t row_of_task(struct census *census, const struct actor *actor)
{
	uint64_t *row = map_at(&census->rows_by_task, actor->task, 0);

	if (!*row) {
		VECTOR_ADD(census->tasks)->actor = *actor;
		*row = census->tasks.count;
	}
	return (uint32_t)*row;
}

static void update(struct census *census, struct cell *cell, const struct batch *batch,
		   uint32_t event, unsigned field)
{
	struct row row = batch_row(batch, event);
	enum field_kind kind = trace_type(batch->trace, batch->type[event])->fields[field].kind;

	if (row_has(row, field))
		*cell = pass_field(census->pass, batch, row, field, kind);
}

/* A child runs its parent's program, and a thread has its process's parent. */
static void note_fork(struct census *census, struct task_row parent, struct row row)
{
	struct actor child = {
		.task = row_get(row, FORK_CHILD_TASK),
		.pid = row_has(row, FORK_CHILD_PID) ? (int32_t)row_value(row, FORK_CHILD_PID)
						    : ID_UNKNOWN,
		.tid = (int32_t)row_get(row, FORK_CHILD),
		.comm = parent.actor.comm,
	};

	if (!child.task)
		return;
	uint32_t number = row_of_task(census, &child);
	struct task_row *task = &census->tasks.items[number - 1];

	task->ppid = row_get(row, FORK_THREAD) ? parent.ppid : cell_id(parent.actor.pid);
	task->path = parent.path;
	task->cgroup = parent.cgroup;
}

static void note_process(struct census *census, struct task_row *task, const struct batch *batch,
			 uint32_t event)
{
	bool exec = batch->type[event] == EVENT_PROCESS_EXEC;

	if (exec || batch->type[event] == EVENT_PROCESS_SNAPSHOT) {
		update(census, &task->ppid, batch, event, exec ? EXEC_PPID : SNAPSHOT_PPID);
		update(census, &task->path, batch, event, exec ? EXEC_PATH : SNAPSHOT_PATH);
		update(census, &task->cgroup, batch, event, exec ? EXEC_CGROUP : SNAPSHOT_CGROUP);
	} else if (batch->type[event] == EVENT_PROCESS_EXIT) {
		update(census, &task->code, batch, event, EXIT_CODE);
		update(census, &task->signal, batch, event, EXIT_SIGNAL);
	} else if (batch->type[event] == EVENT_PROCESS_FORK) {
		note_fork(census, *task, batch_row(batch, event));
	}
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 29;
}

static void note_batch(struct census *census, const struct batch *batch)
{
	const bool *selected = pipeline_selected(census->pass->pipeline);

	for (uint32_t i = 0; i < batch->first_result; i++) {
		const struct actor *actor = trace_actor(batch->trace, batch->actor[i]);

		if (selected[i]) {
			census->digest[0] = mix(census->digest[0], (uint64_t)batch->time[i]);
			census->digest[1] =
				mix(census->digest[1], (uint64_t)actor->tid << 16 | batch->cpu[i]);
		}
		if (!actor->task || (!selected[i] && !type_is_process(batch->type[i])))
			continue;
		uint32_t *row = VECTOR_AT(census->rows_by_actor, batch->actor[i]);

		if (!*row)
			*row = row_of_task(census, actor);
		struct task_row *task = &census->tasks.items[*row - 1];

		task->actor = *actor;
		if (selected[i] && !task->events++)
			task->first_time = batch->time[i];
		if (selected[i])
			task->last_time = batch->time[i];
		if (type_is_process(batch->type[i]))
			note_process(census, task, batch, i);
	}
}

static int by_task(const void *a, const void *b)
{
	return COMPARE(((const struct task_row *)a)->actor.task,
		       ((const struct task_row *)b)->actor.task);
}

static void keep_active_tasks(struct census *census)
{
	size_t kept = 0;

	for (size_t i = 0; i < census->tasks.count; i++)
		if (census->tasks.items[i].events)
			census->tasks.items[kept++] = census->tasks.items[i];
	census->tasks.count = kept;
	VECTOR_SORT(census->tasks, by_task);
}

/* A condition may select results and no event, which the digest would not show. */
static void name_trace(struct census *census, const struct dataset *dataset)
{
	AUTO_VALUE(buffer_free) struct buffer all = { 0 };
	const struct selection *selection = dataset->selection;

	buffer_add(&all, dataset->trace->info.id, sizeof(dataset->trace->info.id));
	buffer_add_uint(&all, census->digest[0], 8);
	buffer_add_uint(&all, census->digest[1], 8);
	buffer_add_string(&all, selection->where ? selection->where : "");
	for (size_t i = 0; i < selection->events.count; i++)
		buffer_printf(&all, ",%s", selection->events.items[i]);
	XXH128_hash_t hash = XXH3_128bits(all.data, all.size);

	snprintf(census->trace_id, sizeof(census->trace_id), "%016" PRIx64 "%016" PRIx64,
		 hash.high64, hash.low64);
}

DEFINE_AUTO(census_destroy, struct census)

int census_take(struct dataset *dataset, struct error *err)
{
	struct batch *batch;
	int more;

	if (dataset->census)
		return 0;
	AUTO(census_destroy) struct census *census = NEW(struct census);

	census->pass = pass_open(dataset, TIME_MIN, TIME_MAX, err);
	if (!census->pass)
		return -1;
	pass_want_events(census->pass);
	pipeline_keep_all(census->pass->pipeline);
	for (type_id type = EVENT_PROCESS_SNAPSHOT; type_is_process(type); type++)
		trace_want(census->pass->trace, type, ALL_FIELDS);
	while ((more = pass_next(census->pass, &batch, err)) > 0)
		note_batch(census, batch);
	if (more < 0)
		return -1;
	keep_active_tasks(census);
	name_trace(census, dataset);
	dataset->census = TAKE(census);
	return 0;
}

void census_destroy(struct census *census)
{
	if (census->pass)
		pass_close(census->pass);
	VECTOR_FREE(census->tasks);
	VECTOR_FREE(census->rows_by_actor);
	map_free(&census->rows_by_task);
	free(census);
}

static void fill_task(const struct trace *trace, const struct task_row *task, struct cell *cells)
{
	const struct cell row[ARRAY_COUNT(task_columns)] = {
		cell_number(task->actor.task),
		cell_id(task->actor.pid),
		cell_id(task->actor.tid),
		cell_name(trace, task->actor.comm),
		task->ppid,
		task->path,
		task->cgroup,
		cell_number(task->events),
		cell_number((uint64_t)task->first_time),
		cell_number((uint64_t)task->last_time),
		task->code,
		task->signal,
	};

	memcpy(cells, row, sizeof(row));
}

static void fill_info(const struct dataset *dataset, struct cell *cells)
{
	const struct trace_info *info = &dataset->trace->info;
	const struct cell row[ARRAY_COUNT(info_columns)] = {
		cell_string(info->host),
		cell_string(dataset->census ? dataset->census->trace_id : NULL),
		cell_number(dataset->events),
		cell_number(info->lost),
		cell_number(!info->damaged),
		cell_if(info->start != TIME_MIN, (uint64_t)info->start),
		cell_if(info->end != TIME_MIN, (uint64_t)info->end),
		cell_string(info->clock),
		cell_if(info->wall_start, (uint64_t)info->wall_start),
		cell_if(info->cpus, info->cpus),
		cell_string(info->kernel),
		cell_string(info->machine),
		cell_string(info->command),
		cell_string(info->format),
	};

	memcpy(cells, row, sizeof(row));
}

bool census_row(const struct dataset *dataset, enum table_content content, size_t row,
		struct cell *cells)
{
	const struct census *census = dataset->census;

	if (row >= (content == CONTENT_INFO ? 1 : census->tasks.count))
		return false;
	if (content == CONTENT_INFO)
		fill_info(dataset, cells);
	else
		fill_task(census->pass->trace, &census->tasks.items[row], cells);
	return true;
}

const char *census_trace_id(const struct census *census)
{
	return census->trace_id;
}

/* Gathers what is known of each task, and a digest of the events. */
#include "dataset/catalog.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "dataset/pass.h"
#include "select/missing.h"

struct task_row {
	struct task_info task_info; /* at its last event */
	uint64_t events;
	int64_t first_time, last_time;
	struct cell ppid, path, cgroup, code, signal;
};

struct catalog {
	struct pass *pass; /* holds the names */
	VECTOR(struct task_row) tasks;
	struct map rows_by_task;
	VECTOR(uint32_t) rows_by_task_info; /* plus one */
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
	{ "container", DB_TEXT },
	{ "inner_pid" },
	{ "inner_tid" },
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

void catalog_describe(struct data_table *table)
{
	bool tasks = table->content == CONTENT_TASKS;
	const struct db_column *columns = tasks ? task_columns : info_columns;

	for (size_t i = 0; i < (tasks ? ARRAY_COUNT(task_columns) : ARRAY_COUNT(info_columns)); i++)
		db_table_add(&table->schema, columns[i].name, columns[i].type, columns[i].required);
	table->rows_guess = tasks ? 500 : 1;
}

bool catalog_needed(enum table_content content, uint64_t columns)
{
	/* Damage may be anywhere, so `complete` too takes a reading of the whole. */
	return content == CONTENT_TASKS || columns & (BIT(INFO_TRACE_ID) | BIT(INFO_COMPLETE));
}

static uint32_t row_of_task(struct catalog *catalog, const struct task_info *task_info)
{
	uint64_t *row = map_at(&catalog->rows_by_task, task_info->task, 0);

	if (!*row) {
		VECTOR_ADD(catalog->tasks)->task_info = *task_info;
		*row = catalog->tasks.count;
	}
	return (uint32_t)*row;
}

static void update(struct catalog *catalog, struct cell *cell, const struct batch *batch,
		   uint32_t event, unsigned field)
{
	struct row row = batch_row(batch, event);
	enum field_kind kind = trace_type(batch->trace, batch->type[event])->fields[field].kind;

	if (row_has(row, field))
		*cell = pass_field(catalog->pass, batch, row, field, kind);
}

/* A child runs its parent's program, and a thread has its process's parent. */
static void note_fork(struct catalog *catalog, struct task_row parent, struct row row)
{
	struct task_info child = {
		.task = row_get(row, FORK_CHILD_TASK),
		.pid = row_has(row, FORK_CHILD_PID) ? (int32_t)row_value(row, FORK_CHILD_PID)
						    : ID_UNKNOWN,
		.tid = (int32_t)row_get(row, FORK_CHILD),
		.comm = parent.task_info.comm,
	};

	if (!child.task)
		return;
	uint32_t number = row_of_task(catalog, &child);
	struct task_row *task = &catalog->tasks.items[number - 1];

	task->ppid = row_get(row, FORK_THREAD) ? parent.ppid : cell_id(parent.task_info.pid);
	task->path = parent.path;
	task->cgroup = parent.cgroup;
}

static void note_process(struct catalog *catalog, struct task_row *task, const struct batch *batch,
			 uint32_t event)
{
	bool exec = batch->type[event] == EVENT_PROCESS_EXEC;

	if (exec || batch->type[event] == EVENT_PROCESS_SNAPSHOT) {
		update(catalog, &task->ppid, batch, event, exec ? EXEC_PPID : SNAPSHOT_PPID);
		update(catalog, &task->path, batch, event, exec ? EXEC_PATH : SNAPSHOT_PATH);
		update(catalog, &task->cgroup, batch, event, exec ? EXEC_CGROUP : SNAPSHOT_CGROUP);
	} else if (batch->type[event] == EVENT_PROCESS_EXIT) {
		update(catalog, &task->code, batch, event, EXIT_CODE);
		update(catalog, &task->signal, batch, event, EXIT_SIGNAL);
	} else if (batch->type[event] == EVENT_PROCESS_FORK) {
		note_fork(catalog, *task, batch_row(batch, event));
	}
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 29;
}

static void note_batch(struct catalog *catalog, const struct batch *batch)
{
	const bool *selected = pipeline_selected(catalog->pass->pipeline);

	for (uint32_t i = 0; i < batch->first_result; i++) {
		const struct task_info *task_info =
			trace_task_info(batch->trace, batch->task_info[i]);

		if (selected[i]) {
			catalog->digest[0] = mix(catalog->digest[0], (uint64_t)batch->time[i]);
			catalog->digest[1] = mix(catalog->digest[1],
						 (uint64_t)task_info->tid << 16 | batch->cpu[i]);
		}
		if (!task_info->task || (!selected[i] && !type_is_process(batch->type[i])))
			continue;
		uint32_t *row = VECTOR_AT(catalog->rows_by_task_info, batch->task_info[i]);

		if (!*row)
			*row = row_of_task(catalog, task_info);
		struct task_row *task = &catalog->tasks.items[*row - 1];

		task->task_info = *task_info;
		if (selected[i] && !task->events++)
			task->first_time = batch->time[i];
		if (selected[i])
			task->last_time = batch->time[i];
		if (type_is_process(batch->type[i]))
			note_process(catalog, task, batch, i);
	}
}

static int by_task(const void *a, const void *b)
{
	return COMPARE(((const struct task_row *)a)->task_info.task,
		       ((const struct task_row *)b)->task_info.task);
}

static void keep_active_tasks(struct catalog *catalog)
{
	size_t kept = 0;

	for (size_t i = 0; i < catalog->tasks.count; i++)
		if (catalog->tasks.items[i].events)
			catalog->tasks.items[kept++] = catalog->tasks.items[i];
	catalog->tasks.count = kept;
	VECTOR_SORT(catalog->tasks, by_task);
}

/* A condition may select results and no event, which the digest would not show. */
static void name_trace(struct catalog *catalog, const struct dataset *dataset)
{
	AUTO_VALUE(buffer_free) struct buffer all = { 0 };
	const struct selection *selection = dataset->selection;

	buffer_add(&all, dataset->trace->info.id, sizeof(dataset->trace->info.id));
	buffer_add_uint(&all, catalog->digest[0], 8);
	buffer_add_uint(&all, catalog->digest[1], 8);
	buffer_add_string(&all, selection->where ? selection->where : "");
	for (size_t i = 0; i < selection->events.count; i++)
		buffer_printf(&all, ",%s", selection->events.items[i]);
	if (selection_by_outcome(selection))
		selection_describe(selection, &all);
	XXH128_hash_t hash = XXH3_128bits(all.data, all.size);

	snprintf(catalog->trace_id, sizeof(catalog->trace_id), "%016" PRIx64 "%016" PRIx64,
		 hash.high64, hash.low64);
}

DEFINE_AUTO(catalog_destroy, struct catalog)

int catalog_take(struct dataset *dataset, struct error *err)
{
	struct batch *batch;
	int more;

	if (dataset->catalog)
		return 0;
	AUTO(catalog_destroy) struct catalog *catalog = NEW(struct catalog);

	catalog->pass = pass_open(dataset, TIME_MIN, TIME_MAX, err);
	if (!catalog->pass)
		return -1;
	pass_want_events(catalog->pass);
	pipeline_keep_all(catalog->pass->pipeline);
	for (type_id type = EVENT_PROCESS_SNAPSHOT; type_is_process(type); type++)
		trace_want(catalog->pass->trace, type, ALL_FIELDS);
	while ((more = pass_next(catalog->pass, &batch, err)) > 0)
		note_batch(catalog, batch);
	if (more < 0)
		return -1;
	keep_active_tasks(catalog);
	name_trace(catalog, dataset);
	dataset->catalog = TAKE(catalog);
	return 0;
}

void catalog_destroy(struct catalog *catalog)
{
	if (catalog->pass)
		pass_close(catalog->pass);
	VECTOR_FREE(catalog->tasks);
	VECTOR_FREE(catalog->rows_by_task_info);
	map_free(&catalog->rows_by_task);
	free(catalog);
}

static void fill_task(const struct trace *trace, const struct task_row *task, struct cell *cells)
{
	const struct cell row[ARRAY_COUNT(task_columns)] = {
		cell_number(task->task_info.task),
		cell_id(task->task_info.pid),
		cell_id(task->task_info.tid),
		cell_name(trace, task->task_info.comm),
		task->ppid,
		task->path,
		task->task_info.cgroup ? cell_name(trace, task->task_info.cgroup) : task->cgroup,
		cell_number(task->events),
		cell_number((uint64_t)task->first_time),
		cell_number((uint64_t)task->last_time),
		task->code,
		task->signal,
		cell_name(trace, task->task_info.container),
		cell_if(task->task_info.inner_pid, (uint64_t)task->task_info.inner_pid),
		cell_if(task->task_info.inner_tid, (uint64_t)task->task_info.inner_tid),
	};

	memcpy(cells, row, sizeof(row));
}

static void fill_info(const struct dataset *dataset, struct cell *cells)
{
	const struct trace_info *info = &dataset->trace->info;
	const struct cell row[ARRAY_COUNT(info_columns)] = {
		cell_string(info->host),
		cell_string(dataset->catalog ? dataset->catalog->trace_id : NULL),
		cell_number(dataset->events),
		cell_number(missing_from(dataset->trace).lost),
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

bool catalog_row(const struct dataset *dataset, enum table_content content, size_t row,
		 struct cell *cells)
{
	const struct catalog *catalog = dataset->catalog;

	if (row >= (content == CONTENT_INFO ? 1 : catalog->tasks.count))
		return false;
	if (content == CONTENT_INFO)
		fill_info(dataset, cells);
	else
		fill_task(catalog->pass->trace, &catalog->tasks.items[row], cells);
	return true;
}

const char *catalog_trace_id(const struct catalog *catalog)
{
	return catalog->trace_id;
}

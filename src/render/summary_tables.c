/* The sections of a summary: their columns and their rows. */
#include "render/summary_tables.h"

#include "base/escape.h"
#include "base/units.h"
#include "event/device_names.h"
#include "render/table.h"
#include "select/missing.h"

#define CELLS_MAX 16

struct section {
	struct layout layout;
	size_t count;
	void (*fill)(const struct trace *trace, const struct summary *summary, size_t row,
		     struct cell *cells);
};

#define SET_CELLS(...)                                                                             \
	memcpy(cells, (struct cell[]){ __VA_ARGS__ }, sizeof((struct cell[]){ __VA_ARGS__ }))

static const struct column syscall_columns[] = {
	{ "syscall", FIELD_STRING },
	{ "calls", FIELD_UINT, COLUMN_COUNT },
	{ "errors", FIELD_UINT, COLUMN_COUNT },
	{ "total", FIELD_DURATION },
	{ "mean", FIELD_DURATION },
	{ "max", FIELD_DURATION },
};

static void fill_syscall(const struct trace *trace, const struct summary *summary, size_t row,
			 struct cell *cells)
{
	const struct syscall_total *call = &summary->syscalls.items[row];

	SET_CELLS(cell_name(trace, call->name), cell_number(call->calls), cell_number(call->errors),
		  cell_number(call->total_ns), cell_number(call->total_ns / call->calls),
		  cell_number(call->max_ns));
}

static const struct column task_columns[] = {
	{ "task", FIELD_UINT, COLUMN_DATA_ONLY },
	{ "comm", FIELD_STRING },
	{ "pid", FIELD_INT },
	{ "tid", FIELD_INT },
	{ "calls", FIELD_UINT, COLUMN_COUNT },
	{ "errors", FIELD_UINT, COLUMN_COUNT },
	{ "total", FIELD_DURATION },
};

static void fill_task(const struct trace *trace, const struct summary *summary, size_t row,
		      struct cell *cells)
{
	const struct task_total *task = &summary->tasks.items[row];
	const struct task_info *task_info = trace_task_info(trace, task->task_info);

	SET_CELLS(cell_number(task_info->task), cell_name(trace, task_info->comm),
		  cell_id(task_info->pid), cell_id(task_info->tid), cell_number(task->calls),
		  cell_number(task->errors), cell_number(task->total_ns));
}

static const struct column file_columns[] = {
	{ "read_bytes", FIELD_SIZE, 0, "READ" },
	{ "write_bytes", FIELD_SIZE, 0, "WRITTEN" },
	{ "opens", FIELD_UINT, COLUMN_COUNT },
	{ "reads", FIELD_UINT, COLUMN_COUNT },
	{ "writes", FIELD_UINT, COLUMN_COUNT },
	{ "syncs", FIELD_UINT, COLUMN_COUNT },
	{ "total", FIELD_DURATION },
	{ "path", FIELD_STRING },
};

static void fill_file(const struct trace *trace, const struct summary *summary, size_t row,
		      struct cell *cells)
{
	const struct file_total *file = &summary->files.items[row];

	SET_CELLS(cell_number(file->read_bytes), cell_number(file->write_bytes),
		  cell_number(file->opens), cell_number(file->reads), cell_number(file->writes),
		  cell_number(file->syncs), cell_number(file->total_ns),
		  cell_name(trace, file->path));
}

static const struct column disk_columns[] = {
	{ "device", FIELD_DEVICE },
	{ "name", FIELD_STRING },
	{ "reads", FIELD_UINT, COLUMN_COUNT },
	{ "read_bytes", FIELD_SIZE, 0, "READ" },
	{ "writes", FIELD_UINT, COLUMN_COUNT },
	{ "write_bytes", FIELD_SIZE, 0, "WRITTEN" },
	{ "discards", FIELD_UINT, COLUMN_DATA_ONLY },
	{ "discard_bytes", FIELD_SIZE, 0, "DISCARDED" },
	{ "flushes", FIELD_UINT, COLUMN_COUNT },
	{ "errors", FIELD_UINT, COLUMN_COUNT },
	{ "unfinished", FIELD_UINT, COLUMN_COUNT },
	{ "mean", FIELD_DURATION },
	{ "p99", FIELD_DURATION },
	{ "max", FIELD_DURATION },
};

static void fill_disk(const struct trace *trace, const struct summary *summary, size_t row,
		      struct cell *cells)
{
	const struct disk *disk = &summary->disks[row];
	const struct histogram *q2c = &disk->phases[PHASE_Q2C];

	SET_CELLS(cell_number(disk->device), cell_string(device_name(trace, disk->device)),
		  cell_number(disk->reads), cell_number(disk->read_bytes),
		  cell_number(disk->writes), cell_number(disk->write_bytes),
		  cell_number(disk->discards), cell_number(disk->discard_bytes),
		  cell_number(disk->flushes), cell_number(disk->errors),
		  cell_number(disk->unfinished), cell_if(q2c->count, q2c->sum / MAX(q2c->count, 1)),
		  cell_if(q2c->count, histogram_percentile(q2c, 99)),
		  cell_if(q2c->count, q2c->max));
}

static const struct column disk_file_columns[] = {
	{ "device", FIELD_DEVICE },
	{ "kind", FIELD_STRING },
	{ "inode", FIELD_UINT, COLUMN_DATA_ONLY },
	{ "read_bytes", FIELD_SIZE, 0, "READ" },
	{ "write_bytes", FIELD_SIZE, 0, "WRITTEN" },
	{ "path", FIELD_STRING },
};

static void fill_disk_file(const struct trace *trace, const struct summary *summary, size_t row,
			   struct cell *cells)
{
	const struct usage_row *file = &summary->disk_files[row];

	SET_CELLS(cell_number(file->device), cell_name(trace, file->kind),
		  cell_if(file->inode, file->inode), cell_number(file->read_bytes),
		  cell_number(file->write_bytes), cell_name(trace, file->path));
}

static const struct column function_columns[] = {
	{ "function", FIELD_SYMBOL }, { "calls", FIELD_UINT, COLUMN_COUNT },
	{ "total", FIELD_DURATION },  { "own", FIELD_DURATION },
	{ "max", FIELD_DURATION },
};

static void fill_function(const struct trace *trace, const struct summary *summary, size_t row,
			  struct cell *cells)
{
	const struct function_total *function = &summary->functions.items[row];
	bool timed = function->returns;

	SET_CELLS(cell_name(trace, function->name), cell_number(function->calls),
		  cell_if(timed, function->total_ns), cell_if(timed, function->own_ns),
		  cell_if(timed, function->max_ns));
}

static const struct column slow_columns[] = {
	{ "time", FIELD_TIME },
	{ "duration", FIELD_DURATION },
	{ "call", FIELD_STRING, COLUMN_TEXT_ONLY },
	{ "syscall", FIELD_STRING, COLUMN_DATA_ONLY },
	{ "function", FIELD_SYMBOL, COLUMN_DATA_ONLY },
	{ "ret", FIELD_RESULT },
	{ "task", FIELD_UINT, COLUMN_DATA_ONLY },
	{ "comm", FIELD_STRING },
	{ "pid", FIELD_INT },
	{ "tid", FIELD_INT },
};

static void fill_slow(const struct trace *trace, const struct summary *summary, size_t row,
		      struct cell *cells)
{
	const struct slow_call *call = &summary->slowest.items[row];
	const struct task_info *task_info = trace_task_info(trace, call->task_info);
	struct cell name = cell_name(trace, call->name), none = { 0 };

	SET_CELLS(cell_number((uint64_t)call->time), cell_number(call->duration_ns), name,
		  call->is_function ? none : name, call->is_function ? name : none,
		  cell_if(call->has_ret, call->ret), cell_if(task_info->task, task_info->task),
		  cell_name(trace, task_info->comm), cell_id(task_info->pid),
		  cell_id(task_info->tid));
}

static void add_headline(struct buffer *out, const struct style *style, bool empty)
{
	const struct trace_info *info = &style->trace->info;
	struct missing missing = missing_from(style->trace);

	add_colour(out, style, COLOUR_BOLD);
	buffer_printf(out, "%s", duration_text(wrapping_sub(info->end, info->start)).text);
	if (info->command) {
		buffer_add_string(out, " of ");
		escape_text(out, info->command, strnlen(info->command, 120));
	}
	add_colour(out, style, COLOUR_RESET);
	if (info->host) {
		buffer_add_string(out, " on ");
		escape_text(out, info->host, strlen(info->host));
	}
	add_colour(out, style, missing_by_accident(&missing) ? COLOUR_RED : "");
	buffer_add_string(out, "; ");
	missing_describe(&missing, out);
	add_colour(out, style, COLOUR_RESET);
	buffer_add_string(out, "\n\n");
	if (empty)
		buffer_add_string(out, "There are no calls, files or disk I/O to sum up. "
				       "ktrail info shows what the trace holds.\n");
}

static int print_section(struct output *out, struct table *table, const struct style *style,
			 const struct summary *summary, const struct section *section, size_t top,
			 struct error *err)
{
	struct layout layout = section->layout;
	AUTO(free)
	char *title =
		memory_format("%s (%zu of %s)", layout.title, top, count_text(section->count).text);
	struct cell cells[CELLS_MAX];

	layout.title = section->count > top ? title : layout.title;
	table_begin(table, &layout);
	for (size_t row = 0; row < MIN(section->count, top); row++) {
		section->fill(style->trace, summary, row, cells);
		table_row(table, cells);
		if (output_step(out, err) < 0)
			return -1;
	}
	table_end(table);
	return 0;
}

int summary_print(struct output *out, const struct style *style, const struct summary *summary,
		  size_t top, struct error *err)
{
	const struct section sections[] = {
		{ { "syscalls", "System calls by total time", LAYOUT_COLUMNS(syscall_columns) },
		  summary->syscalls.count,
		  fill_syscall },
		{ { "tasks", "Tasks by time in system calls", LAYOUT_COLUMNS(task_columns) },
		  summary->tasks.count,
		  fill_task },
		{ { "files", "Files by bytes read and written", LAYOUT_COLUMNS(file_columns) },
		  summary->files.count,
		  fill_file },
		{ { "disks", "Disks, with times from queue to completion",
		    LAYOUT_COLUMNS(disk_columns) },
		  summary->disk_count,
		  fill_disk },
		{ { "disk_files", "Files by bytes to and from disks",
		    LAYOUT_COLUMNS(disk_file_columns) },
		  summary->disk_file_count,
		  fill_disk_file },
		{ { "functions", "Kernel functions", LAYOUT_COLUMNS(function_columns) },
		  summary->functions.count,
		  fill_function },
		{ { "slowest", "Slowest calls", LAYOUT_COLUMNS(slow_columns) },
		  summary->slowest.count,
		  fill_slow },
	};
	AUTO(table_destroy) struct table *table = table_create(&out->buffer, style);
	bool empty = true;

	for (size_t i = 0; i < ARRAY_COUNT(sections); i++) {
		table_announce(table, &sections[i].layout);
		empty &= !sections[i].count;
	}
	if (style->format == FORMAT_TEXT)
		add_headline(&out->buffer, style, empty);
	if (empty && style->format == FORMAT_CSV)
		table_begin(table, &sections[0].layout);
	for (size_t i = 0; i < ARRAY_COUNT(sections); i++)
		if (sections[i].count &&
		    print_section(out, table, style, summary, &sections[i], top, err) < 0)
			return -1;
	return 0;
}

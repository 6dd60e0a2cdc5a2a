/* ktrail io top and io files: the bytes that were queued, by owner or by file. */
#include "answers/io/usage.h"
#include "base/units.h"
#include "cli/io_notes.h"
#include "cli/live_view.h"
#include "cli/messages.h"

#define LIVE_INTERVAL_NS (5 * NS_PER_S)
#define TOP_OWNERS 20
/* Each list of columns ends in `start` and `end`, which only intervals have. */
#define INTERVAL_COLUMNS 2

struct usage_args {
	struct read_options read;
	int64_t interval_ns;
	uint64_t top;
};

#define TOP_UNSET UINT64_MAX

static const struct option_row rows[] = {
	{ "interval", 0, OPTION_DURATION, offsetof(struct usage_args, interval_ns), "TIME",
	  "one table for each stretch of this length" },
	{ "top", 0, OPTION_NUMBER, offsetof(struct usage_args, top), "N",
	  "only the N rows with the most bytes; 0 is all" },
	{ 0 },
};

static const struct column owner_columns[] = {
	{ "device", FIELD_DEVICE },
	{ "kind", FIELD_STRING },
	{ "task", FIELD_UINT, COLUMN_DATA_ONLY },
	{ "pid", FIELD_INT },
	{ "comm", FIELD_STRING },
	{ "read_bytes", FIELD_SIZE, 0, "READ" },
	{ "write_bytes", FIELD_SIZE, 0, "WRITTEN" },
	{ "start", FIELD_TIME, COLUMN_DATA_ONLY },
	{ "end", FIELD_TIME, COLUMN_DATA_ONLY },
};

static const struct column file_columns[] = {
	{ "device", FIELD_DEVICE },
	{ "kind", FIELD_STRING },
	{ "inode", FIELD_UINT },
	{ "read_bytes", FIELD_SIZE, 0, "READ" },
	{ "write_bytes", FIELD_SIZE, 0, "WRITTEN" },
	{ "path", FIELD_STRING },
	{ "start", FIELD_TIME, COLUMN_DATA_ONLY },
	{ "end", FIELD_TIME, COLUMN_DATA_ONLY },
};

struct sheet {
	struct reading *reading;
	enum usage_key key;
	struct usage *usage;
	struct layout layout;
	struct table *table;
	struct live_view *view; /* takes the table's place on a terminal */
	uint64_t top;           /* 0 for all */
	int64_t interval_ns;    /* 0 for one table of everything */
	int64_t start, end;     /* of the interval at hand; TIME_MIN until the first begins */
	bool any_rows;
};

static void sheet_free(struct sheet *sheet)
{
	if (sheet->view)
		live_view_close(TAKE(sheet->view));
	table_destroy(sheet->table);
	usage_destroy(sheet->usage);
}

static void fill_cells(const struct sheet *sheet, const struct usage_row *row, struct cell *cells)
{
	const struct trace *trace = sheet->reading->trace;
	const struct task_info *owner = trace_task_info(trace, row->owner);

	*cells++ = cell_number(row->device);
	*cells++ = cell_name(trace, row->kind);
	if (sheet->key == USAGE_BY_OWNER) {
		*cells++ = cell_if(owner->task != 0, owner->task);
		/* blktrace knows only the thread, which is the best guess at the process. */
		*cells++ = cell_id(owner->pid == ID_UNKNOWN ? owner->tid : owner->pid);
		*cells++ = cell_name(trace, owner->comm);
	} else {
		*cells++ = cell_if(row->inode != 0, row->inode);
	}
	*cells++ = cell_number(row->read_bytes);
	*cells++ = cell_number(row->write_bytes);
	if (sheet->key == USAGE_BY_FILE)
		*cells++ = cell_name(trace, row->path);
	*cells++ = cell_number((uint64_t)sheet->start);
	*cells = cell_number((uint64_t)sheet->end);
}

static void show_in_view(struct sheet *sheet, const struct usage_row *all, size_t count)
{
	struct cell cells[ARRAY_COUNT(owner_columns)];

	live_view_begin(sheet->view, sheet->start, sheet->end);
	for (size_t i = 0; i < count; i++) {
		fill_cells(sheet, &all[i], cells);
		live_view_row(sheet->view, cells);
	}
	live_view_end(sheet->view);
}

static int show_in_table(struct sheet *sheet, const struct usage_row *all, size_t count,
			 struct error *err)
{
	const struct style *style = &sheet->reading->style;
	struct output *out = sheet->reading->out;
	size_t shown = sheet->top ? MIN(sheet->top, count) : count;
	struct cell cells[ARRAY_COUNT(owner_columns)];
	char title[2 * NUMBER_ROOM];

	*put_time(stpcpy(put_time(title, style, sheet->start, 0), " to "), style, sheet->end, 0) =
		'\0';
	sheet->layout.title = sheet->interval_ns ? title : NULL;
	table_begin(sheet->table, &sheet->layout);
	sheet->layout.title = NULL;
	for (size_t i = 0; i < shown; i++) {
		fill_cells(sheet, &all[i], cells);
		table_row(sheet->table, cells);
		if (output_step(out, err) < 0)
			return -1;
	}
	table_end(sheet->table);
	if (shown < count && style->format == FORMAT_TEXT)
		buffer_printf(&out->buffer, "and %s more (--top 0 shows all)\n",
			      count_text(count - shown).text);
	return 0;
}

/* An interval without I/O is shown only live, as a sign of life, or if there is no other. */
static int end_interval(struct sheet *sheet, bool last, struct error *err)
{
	size_t count;
	const struct usage_row *all = usage_rows(sheet->usage, &count);
	bool shown = count || (last ? !sheet->any_rows : sheet->reading->trace->info.live);

	sheet->any_rows |= count != 0;
	if (shown && sheet->view)
		show_in_view(sheet, all, count);
	else if (shown && show_in_table(sheet, all, count, err) < 0)
		return -1;
	usage_clear(sheet->usage);
	return 0;
}

/* Makes the interval at hand the one that holds `time`. */
static int move_to(struct sheet *sheet, int64_t time, struct error *err)
{
	const struct reading *reading = sheet->reading;

	if (sheet->end == TIME_MIN) {
		sheet->start = window_start(selection_window(&reading->selection, reading->trace),
					    reading->trace);
		sheet->end = saturating_add(sheet->start, sheet->interval_ns);
	}
	if (time < sheet->end || sheet->end == TIME_MAX)
		return 0;
	if (end_interval(sheet, false, err) < 0)
		return -1;
	uint64_t into = (uint64_t)wrapping_sub(time, sheet->end) % (uint64_t)sheet->interval_ns;

	sheet->start = wrapping_sub(time, (int64_t)into);
	sheet->end = saturating_add(sheet->start, sheet->interval_ns);
	return 0;
}

static int add_by_interval(struct sheet *sheet, const struct batch *batch, struct error *err)
{
	const struct trace_info *info = &sheet->reading->trace->info;

	for (uint32_t first = 0, end; first < batch->first_result; first = end) {
		if (move_to(sheet, batch->time[first], err) < 0)
			return -1;
		for (end = first + 1; end < batch->first_result && batch->time[end] < sheet->end;)
			end++;
		usage_add(sheet->usage, batch, first, end);
	}
	if (!info->live || info->start == TIME_MIN || batch->watermark == TIME_MAX)
		return 0;
	return move_to(sheet, batch->watermark, err);
}

/* The last interval stops where the trace or the window does. */
static void shorten_last_interval(struct sheet *sheet)
{
	const struct trace_info *info = &sheet->reading->trace->info;
	struct window window = selection_window(&sheet->reading->selection, sheet->reading->trace);
	int64_t end = MIN(saturating_add(info->end, 1), window.until);

	if (sheet->end == TIME_MIN)
		sheet->start = info->start;
	if (end > sheet->start && (end < sheet->end || sheet->end == TIME_MIN))
		sheet->end = end;
}

static int plan_sheet(struct sheet *sheet, const struct usage_args *args, struct error *err)
{
	struct reading *reading = sheet->reading;
	bool by_owner = sheet->key == USAGE_BY_OWNER, on_screen = live_view_suits(reading);
	bool for_reading = reading->style.format == FORMAT_TEXT && !args->read.output;

	sheet->interval_ns = args->interval_ns;
	if (!args->interval_ns && (on_screen || (by_owner && reading->trace->info.live)))
		sheet->interval_ns = LIVE_INTERVAL_NS;
	sheet->top = args->top != TOP_UNSET ? args->top : by_owner && for_reading ? TOP_OWNERS : 0;
	sheet->layout = by_owner ? (struct layout){ LAYOUT_COLUMNS(owner_columns) }
				 : (struct layout){ LAYOUT_COLUMNS(file_columns) };
	sheet->layout.count -= sheet->interval_ns ? 0 : INTERVAL_COLUMNS;
	if (!on_screen)
		return 0;
	const struct live_view_options options = { by_owner ? "io top" : "io files", &sheet->layout,
						   sheet->top, sheet->interval_ns };

	sheet->view = live_view_open(reading, &options, err);
	return sheet->view ? 0 : -1;
}

static void note_limits(const struct sheet *sheet)
{
	if (!sheet->any_rows)
		io_note_nothing(sheet->reading);
	else if (usage_lacks_owners(sheet->usage) && sheet->key == USAGE_BY_OWNER)
		message("warning: this trace does not say who dirtied each page, so I/O is charged "
			"to "
			"the thread that queued it, often a kernel thread (ktrail record knows the "
			"owners)");
	else if (usage_lacks_owners(sheet->usage))
		message("warning: this trace has no files or paths, so only each device's total is "
			"known (ktrail record knows the files)");
}

static int run(const struct usage_args *args, struct reading *reading, enum usage_key key,
	       struct error *err)
{
	struct batch *batch;
	int more;

	if (!reading || reading_open_output(reading, NULL, err) < 0)
		return -1;
	AUTO_VALUE(sheet_free)
	struct sheet sheet = {
		.reading = reading,
		.key = key,
		.usage = usage_create(reading->pipeline, reading->trace, key),
		.table = table_create(&reading->out->buffer, &reading->style),
		.start = TIME_MIN,
		.end = TIME_MIN,
	};

	if (plan_sheet(&sheet, args, err) < 0)
		return -1;
	while ((more = reading_next(reading, &batch, err)) > 0) {
		if (!sheet.interval_ns)
			usage_add(sheet.usage, batch, 0, batch->first_result);
		else if (add_by_interval(&sheet, batch, err) < 0)
			return -1;
		if (sheet.view)
			live_view_poll(sheet.view);
	}
	shorten_last_interval(&sheet);
	if (more < 0 || end_interval(&sheet, true, err) < 0)
		return -1;
	if (sheet.view)
		live_view_close(TAKE(sheet.view));
	note_limits(&sheet);
	return reading_finish(reading, err);
}

static int run_top(void *args, struct error *err)
{
	AUTO(reading_close) struct reading *reading = reading_open(args, err);

	return run(args, reading, USAGE_BY_OWNER, err);
}

static int run_files(void *args, struct error *err)
{
	AUTO(reading_close) struct reading *reading = reading_open(args, err);

	return run(args, reading, USAGE_BY_FILE, err);
}

static const struct option_group groups[] = { OUTPUT_OPTIONS, { NULL, rows }, READ_OPTIONS, { 0 } };
static const struct usage_args defaults = { .top = TOP_UNSET };

static const struct command io_top_command = {
	.name = "io top",
	.operands = "[INPUT]",
	.about = "who reads and writes the disks, with writeback charged to the writer",
	.examples = "  ktrail io top -a\n"
		    "  ktrail io top --interval 1s --format json\n",
	.order = 52,
	.groups = groups,
	.args_size = sizeof(struct usage_args),
	.defaults = &defaults,
	.run = run_top,
};
REGISTER(commands, io_top_command);

static const struct command io_files_command = {
	.name = "io files",
	.operands = "[INPUT]",
	.about = "bytes read from and written to the disks, by file",
	.examples = "  ktrail io files --comm postgres\n"
		    "  ktrail io files --sync -- make\n",
	.order = 53,
	.groups = groups,
	.args_size = sizeof(struct usage_args),
	.defaults = &defaults,
	.run = run_files,
};
REGISTER(commands, io_files_command);

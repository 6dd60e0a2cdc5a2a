/* Gathers the parts of the page, and writes their rows between its two halves. */
#include "export/html/page.h"

#include "base/units.h"
#include "event/codes.h"
#include "event/wall_clock.h"
#include "export/html/activity.h"
#include "export/html/disk_rows.h"
#include "export/html/flame_rows.h"
#include "export/html/page_text.h"
#include "export/html/tables.h"
#include "export/html/why_part.h"
#include "select/missing.h"

#define LISTED_ROWS 100
#define PAGE_BYTES 1900000 /* the tables get what the charts leave of it */
#define COMMAND_BYTES_MAX 400

struct page {
	struct trace *trace;
	const struct selection *selection;
	const char *input_name;
	struct axis axis;
	bool axis_placed;
	struct step_runs runs; /* of the last batch */
	struct page_tables *tables;
	struct activity activity;
	struct flames *flames;
	struct disk_rows *disks;
	struct why_part *why; /* or NULL */
};

/* Live, to want a result is to capture its events, so only what was asked for counts. */
static bool may_ask_for(const void *pipeline, type_id type)
{
	return pipeline_delivers(pipeline, type);
}

struct page *page_create(struct trace *trace, struct pipeline *pipeline,
			 const struct selection *selection, const char *input_name)
{
	struct page *page = NEW(struct page);
	const struct answer_options options = { pipeline,
						trace,
						GROUP_BY_PID,
						.listed = LISTED_ROWS,
						.offers = trace->info.live ? may_ask_for : NULL,
						.context = pipeline };

	page->trace = trace;
	page->selection = selection;
	page->input_name = input_name;
	page->tables = page_tables_create(&options, &page->axis);
	pipeline_want_loss(pipeline);
	page->disks = disk_rows_create(&options, &page->axis);
	page->flames = page_flames_create(pipeline, trace);
	if (!trace->info.live || pipeline_delivers(pipeline, EVENT_SCHED_SWITCH))
		page->why = why_part_create(pipeline, trace);
	return page;
}

void page_destroy(struct page *page)
{
	disk_rows_destroy(page->disks);
	if (page->why)
		why_part_destroy(page->why);
	flames_destroy(page->flames);
	activity_free(&page->activity);
	page_tables_destroy(page->tables);
	VECTOR_FREE(page->runs.all);
	axis_free(&page->axis);
	free(page);
}

static struct window shown_window(const struct page *page)
{
	return selection_window(page->selection, page->trace);
}

static void stretch_axis(struct page *page)
{
	if (page->trace->info.start == TIME_MIN)
		return;
	page->axis.origin = window_start(shown_window(page), page->trace);
	page->axis_placed = true;
	while (axis_grow(&page->axis, window_end(shown_window(page), page->trace)))
		page_tables_fold(page->tables);
}

void page_add(struct page *page, struct batch *batch)
{
	if (page->why)
		why_part_add(page->why, batch);
	stretch_axis(page);
	axis_find_runs(&page->axis, batch, &page->runs);
	page_tables_add(page->tables, batch, &page->runs);
	activity_add(&page->activity, &page->axis, batch, &page->runs);
	flames_add(page->flames, batch);
	disk_rows_add(page->disks, batch);
}

static const struct column trace_columns[] = {
	{ "version", FIELD_STRING },   { "input", FIELD_STRING },   { "command", FIELD_STRING },
	{ "host", FIELD_STRING },      { "kernel", FIELD_STRING },  { "cpus", FIELD_UINT },
	{ "selection", FIELD_STRING }, { "events", FIELD_UINT },    { "start", FIELD_TIME },
	{ "since", FIELD_DURATION },   { "length", FIELD_UINT },    { "step", FIELD_UINT },
	{ "wall_since", FIELD_INT },   { "wall_until", FIELD_INT },
};

static void write_trace(const struct page *page, struct page_rows *rows)
{
	const struct trace *trace = page->trace;
	const struct trace_info *info = &trace->info;
	AUTO_VALUE(buffer_free) struct buffer selection = { 0 };
	struct cell command = cell_string(info->command);
	int64_t start = page->axis_placed ? info->start : 0, since = page->axis.origin;
	int64_t until = page->axis_placed ? window_end(shown_window(page), trace) : 0;

	command.text.length = MIN(command.text.length, COMMAND_BYTES_MAX);
	PAGE_ROW(rows, "trace", trace_columns, cell_string(KTRAIL_VERSION),
		 cell_string(page->input_name), command, cell_string(info->host),
		 cell_string(info->kernel), cell_if(info->cpus, info->cpus),
		 cell_string(selection_describe(page->selection, &selection)),
		 cell_number(page->activity.events), cell_number((uint64_t)start),
		 cell_number((uint64_t)wrapping_sub(since, start)),
		 cell_number((uint64_t)wrapping_sub(until, since)),
		 cell_number(BIT(page->axis.shift)),
		 cell_if(info->wall_start, (uint64_t)trace_wall_time(trace, since)),
		 cell_if(info->wall_start, (uint64_t)trace_wall_time(trace, until)));
}

static void write_missing(const struct trace *trace, struct page_rows *rows)
{
	static const struct column columns[] = {
		{ "lost", FIELD_UINT },           { "gaps", FIELD_UINT },
		{ "gaps_uncounted", FIELD_UINT }, { "cut_off", FIELD_BOOL },
		{ "damaged", FIELD_BOOL },        { "dropped", FIELD_BOOL },
		{ "uncovered", FIELD_BOOL },      { "filtered", FIELD_STRING },
		{ "incomplete", FIELD_STRING },
	};
	struct missing missing = missing_from(trace);

	PAGE_ROW(rows, "missing", columns, cell_number(missing.lost), cell_number(missing.gaps),
		 cell_number(missing.gaps_uncounted), cell_number(missing.cut_off),
		 cell_number(missing.damaged), cell_number(missing.dropped),
		 cell_number(missing.uncovered), cell_string(missing.filtered),
		 cell_string(missing.incomplete));
}

static void write_error_names(struct page_rows *rows)
{
	static const struct column columns[] = { { "names", FIELD_TEXT, COLUMN_JSON } };
	AUTO_VALUE(buffer_free) struct buffer names = { 0 };

	for (int number = 1; number <= ERRNO_MAX; number++)
		if (errno_name(number))
			buffer_printf(&names, "%c\"%d\":\"%s\"", names.size ? ',' : '{', -number,
				      errno_name(number));
	buffer_add_char(&names, '}');
	PAGE_ROW(rows, "errors", columns, cell_string(buffer_string(&names)));
}

int page_write(struct page *page, struct output *out, struct error *err)
{
	const struct style style = { page->trace, FORMAT_JSON };
	AUTO(table_destroy) struct table *table = table_create(&out->buffer, &style);
	struct page_rows rows = { table, &out->buffer };

	stretch_axis(page);
	buffer_add(&out->buffer, page_head, sizeof(page_head));
	write_trace(page, &rows);
	write_missing(page->trace, &rows);
	write_error_names(&rows);
	activity_write(&page->activity, &page->axis, &rows);
	page_flames_write(page->flames, page->trace, &rows);
	disk_rows_write(page->disks, page_tables_finish(page->tables, "disks"), &rows);
	if (page->why)
		why_part_write(page->why, page_tables_finish(page->tables, "slow_work"), &rows);
	page_tables_write(page->tables, PAGE_BYTES - sizeof(page_tail), &rows);
	buffer_free(&rows.json);
	buffer_add(&out->buffer, page_tail, sizeof(page_tail));
	return 0;
}

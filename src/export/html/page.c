/* Gathers the parts of the page, and writes their rows between its two halves. */
#include "export/html/page.h"

#include "answers/summary.h"
#include "base/units.h"
#include "event/codes.h"
#include "export/html/activity.h"
#include "export/html/disk_rows.h"
#include "export/html/flames.h"
#include "export/html/page_text.h"
#include "select/missing.h"

#define SLOWEST_CALLS 50
#define COMMAND_BYTES_MAX 400

struct page {
	struct trace *trace;
	const struct selection *selection;
	struct axis axis;
	bool axis_placed;
	struct summary summary;
	struct activity activity;
	struct flames *flames;
	struct disk_rows *disks;
};

/* Live, to want a result is to capture its events, so only what was asked for counts. */
static bool may_ask_for(const void *pipeline, type_id type)
{
	return pipeline_delivers(pipeline, type);
}

struct page *page_create(struct trace *trace, struct pipeline *pipeline,
			 const struct selection *selection)
{
	struct page *page = NEW(struct page);
	const struct answer_options options = { pipeline, trace, .listed = SLOWEST_CALLS,
						.offers = trace->info.live ? may_ask_for : NULL,
						.context = pipeline };

	page->trace = trace;
	page->selection = selection;
	summary_open(&page->summary, &options, NULL);
	pipeline_want_loss(pipeline);
	page->disks = disk_rows_create(&options, &page->axis);
	page->flames = flames_create(pipeline, trace);
	return page;
}

void page_destroy(struct page *page)
{
	disk_rows_destroy(page->disks);
	flames_destroy(page->flames);
	activity_free(&page->activity);
	summary_free(&page->summary);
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
	axis_cover(&page->axis, window_end(shown_window(page), page->trace));
}

void page_add(struct page *page, const struct batch *batch)
{
	stretch_axis(page);
	summary_add(&page->summary, batch);
	activity_add(&page->activity, &page->axis, batch);
	flames_add(page->flames, batch);
	disk_rows_add(page->disks, batch);
}

static const struct column trace_columns[] = {
	{ "version", FIELD_STRING },      { "format", FIELD_STRING },  { "command", FIELD_STRING },
	{ "host", FIELD_STRING },         { "kernel", FIELD_STRING },  { "cpus", FIELD_UINT },
	{ "selection", FIELD_STRING },    { "wall_start", FIELD_INT }, { "start", FIELD_TIME },
	{ "since", FIELD_DURATION },      { "length", FIELD_UINT },    { "step", FIELD_UINT },
	{ "events", FIELD_UINT },         { "lost", FIELD_UINT },      { "gaps", FIELD_UINT },
	{ "gaps_uncounted", FIELD_UINT }, { "damaged", FIELD_BOOL },
};

static void write_trace(const struct page *page, struct page_rows *rows)
{
	const struct trace_info *info = &page->trace->info;
	AUTO_VALUE(buffer_free) struct buffer selection = { 0 };
	struct cell command = cell_string(info->command);
	int64_t end = window_end(shown_window(page), page->trace);
	uint64_t length = (uint64_t)wrapping_sub(end, page->axis.origin);
	struct missing missing = missing_from(page->trace);

	command.text.length = MIN(command.text.length, COMMAND_BYTES_MAX);
	PAGE_ROW(rows, "trace", trace_columns, cell_string(KTRAIL_VERSION),
		 cell_string(info->format), command, cell_string(info->host),
		 cell_string(info->kernel), cell_if(info->cpus, info->cpus),
		 cell_string(selection_describe(page->selection, &selection)),
		 cell_if(info->wall_start, (uint64_t)info->wall_start),
		 cell_number(page->axis_placed ? (uint64_t)info->start : 0),
		 cell_number((uint64_t)wrapping_sub(missing.start, info->start)),
		 cell_number(page->axis_placed ? length : 0), cell_number(BIT(page->axis.shift)),
		 cell_number(page->activity.events), cell_number(missing.lost),
		 cell_number(missing.gaps), cell_number(missing.gaps_uncounted),
		 cell_number(missing.damaged));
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
	summary_finish(&page->summary);
	buffer_add(&out->buffer, page_head, sizeof(page_head));
	write_trace(page, &rows);
	write_error_names(&rows);
	activity_write(&page->activity, &page->axis, &rows);
	flames_write(page->flames, &rows);
	for (size_t i = 0; i < page->summary.sections.count; i++) {
		struct answer *section = page->summary.sections.items[i];

		if (section->question == question_find("disks"))
			disk_rows_write(page->disks, section, &rows);
		page_answer(&rows, section);
	}
	buffer_free(&rows.json);
	buffer_add(&out->buffer, page_tail, sizeof(page_tail));
	return 0;
}

/* ktrail export --to html. */
#include "cli/export_format.h"
#include "export/html/page.h"

static void want_events(struct reading *reading)
{
	const struct trace *trace = reading->trace;

	if (!trace->info.surveyed) {
		reading_want_events(reading);
		return;
	}
	/* All types are known, so most events can be counted without unpacking their fields. */
	for (size_t type = 0; type < trace->types.count; type++)
		if (!trace->types.items[type]->origin)
			pipeline_want(reading->pipeline, (type_id)type, 0);
}

static int run(struct reading *reading, const void *options, struct error *err)
{
	struct batch *batch;
	int more;

	if (reading_open_output(reading, NULL, err) < 0)
		return -1;
	want_events(reading);
	AUTO(page_destroy)
	struct page *page = page_create(reading->trace, reading->pipeline, &reading->selection);

	while ((more = reading_next(reading, &batch, err)) > 0)
		page_add(page, batch);
	return more < 0 ? -1 : page_write(page, reading->out, err);
}

static const struct export_format html_format = {
	.name = "html",
	.about = "a report in one file, for any browser",
	.binary = true,
	.run = run,
};
REGISTER(export_formats, html_format);

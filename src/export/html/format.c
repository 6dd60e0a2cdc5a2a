/* ktrail export --to html. */
#include "export/format.h"
#include "export/html/page.h"

static void want_events(struct export_job *job)
{
	const struct trace *trace = job->trace;

	if (!trace->info.surveyed) {
		job->want_events(job);
		return;
	}
	/* All types are known, so most events can be counted without unpacking their fields. */
	for (size_t type = 0; type < trace->types.count; type++)
		if (!trace->types.items[type]->origin)
			pipeline_want(job->pipeline, (type_id)type, 0);
}

static int run(struct export_job *job, struct error *err)
{
	struct batch *batch;
	int more;

	want_events(job);
	AUTO(page_destroy)
	struct page *page = page_create(job->trace, job->pipeline, job->selection, job->input_name);

	while ((more = job->next(job, &batch, err)) > 0)
		page_add(page, batch);
	return more < 0 ? -1 : page_write(page, job->out, err);
}

static const struct export_format html_format = {
	.name = "html",
	.about = "a report in one file, for any browser",
	.output = EXPORT_BINARY,
	.run = run,
};
REGISTER(export_formats, html_format);

/* ktrail export --to ktr: any input, or a part of it, as a .ktr file. */
#include "export/format.h"
#include "import/importer.h"
#include "select/missing.h"
#include "stages/excerpt.h"
#include "store/writer.h"

/* The pipeline reads past the window, for the ends of calls and gaps. The copy must not seem to. */
static void end_at_window(struct batch *batch, struct window window)
{
	batch->watermark = MIN(batch->watermark, window.until);
	if (!batch_has(batch, EVENT_TRACE_LOST))
		return;
	AUTO(free) bool *keep = NEW_ARRAY(bool, batch->count);

	for (uint32_t i = 0; i < batch->first_result; i++) {
		keep[i] = batch->type[i] != EVENT_TRACE_LOST || gap_touches(window, batch, i);
		if (batch->type[i] == EVENT_TRACE_LOST)
			batch->time[i] = MIN(batch->time[i], window.until);
	}
	batch_retain(batch, keep);
}

/* `excerpt` may be NULL. A temporary copy gets every event, to be gone through again. */
static int copy(struct export_job *job, struct excerpt *excerpt, struct output *out,
		struct error *err)
{
	AUTO(ktr_writer_destroy) struct ktr_writer *writer = ktr_writer_create(job->trace, out);
	struct batch *batch;
	int more;

	while ((more = job->next(job, &batch, err)) > 0) {
		struct window window = selection_window(job->selection, job->trace);

		if (excerpt)
			excerpt_mark(excerpt, batch);
		if (excerpt && out == job->out)
			excerpt_retain(excerpt, batch);
		if (out == job->out) {
			end_at_window(batch, window);
			ktr_writer_limit_copy(writer,
					      excerpt_limits(job->selection, job->pipeline));
		}
		if (ktr_writer_add(writer, batch, err) < 0)
			return -1;
	}
	return more < 0 ? -1 : ktr_writer_finish(writer, err);
}

static int copy_marked(struct export_job *job, struct excerpt *excerpt, const char *path,
		       struct error *err)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();
	AUTO(source_close)
	struct source *source =
		import_open(trace, &(struct words){ &path, 1 }, &(struct import_options){ 0 }, err);
	AUTO(pipeline_destroy)
	struct pipeline *pipeline = source ? pipeline_create(source, NULL, err) : NULL;
	struct window window = selection_window(job->selection, job->trace);
	struct batch *batch;
	int more;

	if (!pipeline)
		return -1;
	AUTO(ktr_writer_destroy) struct ktr_writer *writer = ktr_writer_create(trace, job->out);

	ktr_writer_limit_copy(writer, excerpt_limits(job->selection, job->pipeline));
	pipeline_want_matching(pipeline, NULL);
	while ((more = pipeline_next(pipeline, &batch, err)) > 0) {
		excerpt_retain(excerpt, batch);
		end_at_window(batch, window);
		if (ktr_writer_add(writer, batch, err) < 0)
			return -1;
	}
	return more < 0 ? -1 : ktr_writer_finish(writer, err);
}

static int copy_twice(struct export_job *job, struct excerpt *excerpt, struct error *err)
{
	int fd = temporary_file(err);

	if (fd < 0)
		return -1;
	AUTO(output_close) struct output *all = NEW(struct output);
	AUTO(free) char *path = memory_format("/proc/self/fd/%d", fd);

	all->fd = fd;
	all->name = memory_copy_string("the trace's temporary copy");
	return copy(job, excerpt, all, err) < 0 ? -1 : copy_marked(job, excerpt, path, err);
}

static int run(struct export_job *job, struct error *err)
{
	AUTO(excerpt_destroy) struct excerpt *excerpt = NULL;

	selection_mark_trace(job->selection, job->trace);
	job->want_events(job);
	pipeline_want_loss(job->pipeline);
	int results = excerpt_check_results(job->trace, job->pipeline, err);

	if (results < 0)
		return -1;
	if (results || excerpt_is_needed(job->selection, job->pipeline))
		excerpt = excerpt_create(job->trace, job->pipeline, job->selection, results);
	if (pipeline_start(job->pipeline, err) < 0)
		return -1;
	if (excerpt)
		excerpt_start(excerpt);
	int result = results ? copy_twice(job, excerpt, err) : copy(job, excerpt, job->out, err);

	if (result < 0)
		return -1;
	return job->out->temporary ? output_set_aside(job->out->name, err) : 0;
}

static const struct export_format ktr_format = {
	.name = "ktr",
	.about = "ktrail's own file (default: trace.ktr)",
	.output = EXPORT_BINARY,
	.default_path = "trace.ktr",
	.run = run,
};
REGISTER(export_formats, ktr_format);

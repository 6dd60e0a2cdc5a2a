/* The .ktr reader and what consumes it. Checksums are mended first, so that damage gets behind
 * them. */
#include "answers/summary.h"
#include "export/format.h"
#include "render/event_lines.h"
#include "store/chunk.h"
#include "support/open_bytes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

REGISTRY(export_formats);

static void mend_checksums(struct buffer *file)
{
	struct cursor in = buffer_cursor(file), body;
	uint32_t kind, size;

	while (cursor_skip(&in, CHUNK_MARKER_SIZE) && cursor_u32(&in, &kind) &&
	       cursor_u32(&in, &size) && cursor_skip(&in, 8) && cursor_take(&in, size, &body)) {
		uint64_t checksum = chunk_checksum(kind, body.at, size);

		memcpy(file->data + ((const char *)body.at - file->data) - 8, &checksum, 8);
	}
}

static void read_all(const struct buffer *file, enum format format,
		     const struct selection *selection)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();
	struct error err;
	AUTO(source_close)
	struct source *source = open_bytes(trace, file->data, file->size, false);
	AUTO(pipeline_destroy)
	struct pipeline *pipeline = source ? pipeline_create(source, selection, &err) : NULL;
	AUTO(event_lines_destroy)
	struct event_lines *lines = event_lines_create(&(struct style){ trace, format });
	AUTO_VALUE(summary_free) struct summary summary = { 0 };
	AUTO_VALUE(buffer_free) struct buffer out = { 0 };
	struct batch *batch;

	if (!pipeline)
		return;
	pipeline_want_matching(pipeline, NULL);
	pipeline_want(pipeline, RESULT_IOS, ALL_FIELDS);
	summary_open(&summary,
		     &(struct answer_options){ pipeline, trace, GROUP_BY_PID, .listed = 2 }, NULL);
	trace_want(trace, EVENT_SYSCALL_RETURN, BIT(SYSCALL_ENTRY_TIME));
	while (pipeline_next(pipeline, &batch, &err) > 0) {
		for (uint32_t i = 0; i < MIN(batch->count, 500); i++, out.size = 0)
			event_lines_add(lines, &out, batch, i, i + 1);
		summary_add(&summary, batch);
	}
	summary_finish(&summary);
}

static void want_events(struct export_job *job)
{
	pipeline_want_matching(job->pipeline, NULL);
}

static int next(struct export_job *job, struct batch **batch, struct error *err)
{
	job->out->buffer.size = 0;
	return pipeline_next(job->pipeline, batch, err);
}

static void tell(const char *format, ...)
{
}

static void export_all(const struct buffer *file, const struct export_format *format,
		       const struct selection *selection)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();
	struct error err;
	AUTO(source_close)
	struct source *source = open_bytes(trace, file->data, file->size, false);
	AUTO(pipeline_destroy)
	struct pipeline *pipeline = source ? pipeline_create(source, selection, &err) : NULL;
	/* A long output stops at its first write, which has nowhere to go. */
	struct output out = { .fd = -1, .name = "the export" };
	static const struct export_options defaults;
	struct export_job job = {
		.trace = trace,
		.pipeline = pipeline,
		.selection = selection,
		.options = &defaults,
		.out = &out,
		.want_events = want_events,
		.next = next,
		.tell = tell,
	};

	if (pipeline)
		format->run(&job, &err);
	buffer_free(&out.buffer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_VALUE(buffer_free) struct buffer file = { 0 };
	struct selection window = { .since_ns = 20, .until_ns = 5000 };

	buffer_add(&file, data, size);
	if (size % 8)
		mend_checksums(&file);
	read_all(&file, size % 3, size % 5 ? NULL : &window);
	REGISTRY_EACH(struct export_format, format, export_formats)
		if (format->output < EXPORT_DATABASE_FILE)
			export_all(&file, format, size % 5 ? &(struct selection){ 0 } : &window);
	return 0;
}

/* ktrail export --to blktrace and --to blkparse. */
#include "cli/export_format.h"
#include "cli/io_notes.h"
#include "cli/messages.h"
#include "export/blktrace/lines.h"
#include "export/blktrace/writer.h"
#include "import/blktrace/file_names.h"

/* Events between two looks at the output, which then stays in the cache. */
#define EVENTS_PER_STEP 256

/* Takes one of `writer` and `lines`. */
static int export_all(struct reading *reading, struct blk_writer *writer,
		      struct blkparse_lines *lines, struct error *err)
{
	struct batch *batch;
	int more;

	if (reading_open_output(reading, NULL, err) < 0)
		return -1;
	struct output *out = reading->out;

	while ((more = reading_next(reading, &batch, err)) > 0) {
		for (uint32_t i = 0; i < batch->first_result; i += EVENTS_PER_STEP) {
			uint32_t end = MIN(i + EVENTS_PER_STEP, batch->first_result);

			if (writer)
				blk_writer_add(writer, &out->buffer, batch, i, end);
			else
				blkparse_lines_add(lines, &out->buffer, batch, i, end);
			if (output_step(out, err) < 0)
				return -1;
		}
	}
	if (!more && !out->written && !out->buffer.size)
		io_note_nothing(reading);
	return more;
}

static int run_blktrace(struct reading *reading, const void *options, struct error *err)
{
	const char *path = reading->options->output;
	struct file_name name;
	bool one_cpu = path && file_name_parse(path, &name) && name.cpu == 0;
	AUTO(blk_writer_destroy)
	struct blk_writer *writer = blk_writer_create(reading->pipeline, reading->trace, one_cpu);

	if (export_all(reading, writer, NULL, err) < 0)
		return -1;
	if (one_cpu && reading->trace->info.cpus > 1)
		message("every event is given as CPU 0's, as blkparse requires of a file of this "
			"name (another name keeps the CPUs)");
	return 0;
}

static int run_blkparse(struct reading *reading, const void *options, struct error *err)
{
	AUTO(blkparse_lines_destroy)
	struct blkparse_lines *lines = blkparse_lines_create(reading->pipeline);

	return export_all(reading, NULL, lines, err);
}

static const struct export_format blktrace_format = {
	.name = "blktrace",
	.about = "block events as one file for blkparse and btt",
	.binary = true,
	.run = run_blktrace,
};
REGISTER(export_formats, blktrace_format);

static const struct export_format blkparse_format = {
	.name = "blkparse",
	.about = "block events as blkparse's lines",
	.run = run_blkparse,
};
REGISTER(export_formats, blkparse_format);

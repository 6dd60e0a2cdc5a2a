/* ktrail export --to blktrace and --to blkparse. */
#include "export/format.h"
#include "export/blktrace/lines.h"
#include "export/blktrace/writer.h"
#include "import/blktrace/file_names.h"

/* Events between two looks at the output, which then stays in the cache. */
#define EVENTS_PER_STEP 256

/* Takes one of `writer` and `lines`. */
static int export_all(struct export_job *job, struct blk_writer *writer,
		      struct blkparse_lines *lines, struct error *err)
{
	struct batch *batch;
	struct output *out = job->out;
	int more;

	while ((more = job->next(job, &batch, err)) > 0) {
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
	return more;
}

static int run_blktrace(struct export_job *job, struct error *err)
{
	const char *path = job->path;
	struct file_name name;
	bool one_cpu = path && file_name_parse(path, &name) && name.cpu == 0;
	AUTO(blk_writer_destroy)
	struct blk_writer *writer = blk_writer_create(job->pipeline, job->trace, one_cpu);

	if (export_all(job, writer, NULL, err) < 0)
		return -1;
	if (one_cpu && job->trace->info.cpus > 1)
		job->tell("every event is given as CPU 0's, as blkparse requires of a file of this "
			  "name (another name keeps the CPUs)");
	return 0;
}

static int run_blkparse(struct export_job *job, struct error *err)
{
	AUTO(blkparse_lines_destroy)
	struct blkparse_lines *lines = blkparse_lines_create(job->pipeline);

	return export_all(job, NULL, lines, err);
}

static const struct export_format blktrace_format = {
	.name = "blktrace",
	.about = "block events as one file for blkparse and btt",
	.output = EXPORT_BINARY,
	.only_block_events = true,
	.run = run_blktrace,
};
REGISTER(export_formats, blktrace_format);

static const struct export_format blkparse_format = {
	.name = "blkparse",
	.about = "block events as blkparse's lines",
	.only_block_events = true,
	.run = run_blkparse,
};
REGISTER(export_formats, blkparse_format);

/* The blktrace reader, the stage that follows I/O by position, and the ways back out. */
#include <assert.h>

#include "answers/summary.h"
#include "export/blktrace/lines.h"
#include "export/blktrace/writer.h"
#include "stages/block/follow.h"
#include "support/open_bytes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void look_at_outstanding(struct pipeline *pipeline, struct trace *trace)
{
	struct block_stage *block = block_stage_of(pipeline);
	AUTO(batch_destroy) struct batch *rows = batch_create(trace);

	for (const struct io *io = block_oldest_io(block); io && rows->count < 16;
	     io = block_newer_io(io))
		block_add_outstanding(block, rows, io, trace->info.end);
}

static void read_all(struct trace *trace, struct pipeline *pipeline)
{
	static const char *const asked[] = { "disks", "latency", "io_counts", "owners" };
	const struct answer_options options = { pipeline, trace, GROUP_BY_PID };
	AUTO_VALUE(summary_free) struct summary answers = { 0 };
	AUTO(blkparse_lines_destroy) struct blkparse_lines *lines = blkparse_lines_create(pipeline);
	AUTO(blk_writer_destroy)
	struct blk_writer *writer = blk_writer_create(pipeline, trace, false);
	AUTO_VALUE(buffer_free) struct buffer out = { 0 };
	struct batch *batch;
	struct error err;

	for (size_t i = 0; i < ARRAY_COUNT(asked); i++)
		*VECTOR_ADD(answers.sections) = answer_create(question_find(asked[i]), &options);
	while (pipeline_next(pipeline, &batch, &err) > 0) {
		summary_add(&answers, batch);
		blkparse_lines_add(lines, &out, batch, 0, batch->first_result);
		blk_writer_add(writer, &out, batch, 0, batch->first_result);
		look_at_outstanding(pipeline, trace);
		out.size = 0;
	}
	assert(!block_oldest_io(block_stage_of(pipeline)));
	summary_finish(&answers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct selection by_owner = { .tids = { (const char *[]){ "0-300" }, 1 } };
	AUTO(trace_destroy) struct trace *trace = trace_create();
	struct error err;
	AUTO(source_close)
	struct source *source = open_bytes(trace, data, size, false);

	if (!source || strcmp(trace->info.format, "blktrace") != 0)
		return 0;
	AUTO(pipeline_destroy)
	struct pipeline *pipeline = pipeline_create(source, size % 3 ? NULL : &by_owner, &err);

	read_all(trace, pipeline);
	return 0;
}

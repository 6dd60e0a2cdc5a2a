/* Runs a source through the stages and the text output. */
#include "support/drain.h"

#include "render/event_lines.h"
#include "stages/pipeline.h"

#define LINES_PER_BATCH 500

void drain_source(struct source *source)
{
	AUTO(source_close) struct source *owned = source;
	struct error err;
	AUTO(pipeline_destroy)
	struct pipeline *pipeline = owned ? pipeline_create(owned, NULL, &err) : NULL;

	if (!pipeline)
		return;
	AUTO(event_lines_destroy)
	struct event_lines *lines = event_lines_create(&(struct style){ source->trace });
	AUTO_VALUE(buffer_free) struct buffer out = { 0 };
	struct batch *batch;

	pipeline_want_matching(pipeline, NULL);
	pipeline_want(pipeline, RESULT_SYSCALLS, ALL_FIELDS);
	pipeline_want(pipeline, RESULT_CALLS, ALL_FIELDS);
	pipeline_want(pipeline, RESULT_IOS, ALL_FIELDS);
	while (pipeline_next(pipeline, &batch, &err) > 0)
		for (uint32_t i = 0; i < MIN(batch->count, LINES_PER_BATCH); i++, out.size = 0)
			event_lines_add(lines, &out, batch, i, i + 1);
}

/*
 * Chooses the events that stand for a selection in a new trace. Those that pass the filters are
 * not enough: with one call's return and another's entry left out, a reader would join what
 * remains into a call that never was. Without the switches to a thread, it would seem
 * never to have waited. And a selected result, such as a slow call, is no event.
 */
#pragma once

#include "stages/pipeline.h"

/* Whether the selected events, taken as they come, could mislead. Once all is wanted. */
bool excerpt_is_needed(const struct selection *selection, const struct pipeline *pipeline);
/* What a copy of the selection lacks, for ktr_writer_limit_copy. Once the trace's start is known.
 */
struct copy_limits excerpt_limits(const struct selection *selection,
				  const struct pipeline *pipeline);
/* 1 if the pipeline delivers results, else 0; or -1 for one that no events can stand for. */
int excerpt_check_results(const struct trace *trace, const struct pipeline *pipeline,
			  struct error *err);

/*
 * Once the consumer has said what it wants. With `looks_back` a selected result claims its events,
 * which are in earlier batches, so that all must be read once more.
 */
struct excerpt *excerpt_create(struct trace *trace, struct pipeline *pipeline,
			       const struct selection *selection, bool looks_back);
/* Says that the copy gets every process event, whether it is marked or not. */
void excerpt_keep_processes(struct excerpt *excerpt);
/* Right after pipeline_start. */
void excerpt_start(struct excerpt *excerpt);
void excerpt_destroy(struct excerpt *excerpt);
DEFINE_AUTO(excerpt_destroy, struct excerpt)

/* Takes each batch of the pipeline. It may change scheduling events, to fit the copy. */
void excerpt_mark(struct excerpt *excerpt, const struct batch *batch);
/* Unless it looks back: whether an event of the batch that it took last is marked. */
bool excerpt_has(struct excerpt *excerpt, uint32_t event);
/* Cuts a batch down to what is marked: the same batches in turn, or the same events read again. */
void excerpt_retain(struct excerpt *excerpt, struct batch *batch);

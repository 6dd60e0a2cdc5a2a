/*
 * Chooses the events that stand for a selection in a new trace. Those that pass the filters are
 * not enough: with one call's return and another's entry left out, a reader would join what
 * remains into a call that never was. And a selected result, such as a slow call, is no event.
 */
#pragma once

#include "stages/pipeline.h"

/* Whether the selected events, taken as they come, could pair wrongly. */
bool selection_splits_pairs(const struct selection *selection);
/* 1 if the pipeline delivers results, else 0; or -1 for one that no events can stand for. */
int excerpt_check_results(const struct trace *trace, const struct pipeline *pipeline,
			  struct error *err);

/*
 * Once the consumer has said what it wants. With `looks_back` a selected result claims its events,
 * which are in earlier batches, so that all must be read once more.
 */
struct excerpt *excerpt_create(struct trace *trace, struct pipeline *pipeline, bool looks_back);
/* Right after pipeline_start. */
void excerpt_start(struct excerpt *excerpt);
void excerpt_destroy(struct excerpt *excerpt);
DEFINE_AUTO(excerpt_destroy, struct excerpt)

/* Takes each batch of the pipeline. */
void excerpt_mark(struct excerpt *excerpt, const struct batch *batch);
/* Unless it looks back: whether an event of the batch that it took last is marked. */
bool excerpt_has(struct excerpt *excerpt, uint32_t event);
/* Cuts a batch down to what is marked: the same batches in turn, or the same events read again. */
void excerpt_retain(struct excerpt *excerpt, struct batch *batch);

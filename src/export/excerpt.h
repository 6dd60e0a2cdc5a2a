/*
 * Chooses the events that stand for a selection in a new trace. Those that pass the filters are
 * not enough: with one call's return and another's entry left out, a reader would join what
 * remains into a call that never was. And a selected result, such as a slow call, is no event.
 */
#pragma once

#include "stages/pipeline.h"

/* Whether the selected events, taken as they come, could pair wrongly or leave out a result. */
bool excerpt_is_needed(const struct selection *selection, const struct pipeline *pipeline,
		       const struct trace *trace);

/* Starts the pipeline, whose consumer has said what it wants. Refuses what events cannot hold. */
struct excerpt *excerpt_create(struct trace *trace, struct pipeline *pipeline, struct error *err);
void excerpt_destroy(struct excerpt *excerpt);
DEFINE_AUTO(excerpt_destroy, struct excerpt)

/* Whether a result may claim events of earlier batches, so that they must be read once more. */
bool excerpt_looks_back(const struct excerpt *excerpt);
/* Takes each batch of the pipeline. */
void excerpt_mark(struct excerpt *excerpt, const struct batch *batch);
/* Cuts a batch down to what is marked: the same batches in turn, or the same events read again. */
void excerpt_retain(struct excerpt *excerpt, struct batch *batch);

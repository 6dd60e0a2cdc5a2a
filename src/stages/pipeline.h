/*
 * From a source, through the stages, through the selection, to a consumer. The consumer says what
 * it wants, and gets batches with just those events and results that were also selected.
 */
#pragma once

#include "select/selector.h"
#include "stages/stage.h"
#include "stages/sweep.h"

/* Borrows both. `selection` may be NULL. */
struct pipeline *pipeline_create(struct source *source, const struct selection *selection,
				 struct error *err);
void pipeline_destroy(struct pipeline *pipeline);
DEFINE_AUTO(pipeline_destroy, struct pipeline)

/* Asks for an event or a result. Returns false, asking for nothing, if it is not selected. */
bool pipeline_want(struct pipeline *pipeline, type_id type, uint64_t fields);
/*
 * Asks for all fields of each type that matches a pattern of -e, also of those defined later.
 * NULL means every event, tracepoints too. Check a user's pattern with pattern_check first.
 */
void pipeline_want_matching(struct pipeline *pipeline, const char *pattern);
/* Asks for trace.lost whatever -e and --where say, for a consumer that pairs or stores events. */
void pipeline_want_loss(struct pipeline *pipeline);
/* Whether the consumer gets events of this type. */
bool pipeline_delivers(const struct pipeline *pipeline, type_id type);

/*
 * Leaves batches whole, for a consumer that needs more than what is selected. It asks for that
 * with trace_want, and pipeline_selected tells which events of the last batch passed.
 */
void pipeline_keep_all(struct pipeline *pipeline);
const bool *pipeline_selected(const struct pipeline *pipeline);
/* For such a consumer, reads a file as if the window ended so much later. */
void pipeline_read_past_window(struct pipeline *pipeline, int64_t ns);

/*
 * Has it free dead tasks and names between batches. The consumer promises that all which has an id
 * across pipeline_next is a holder (see trace_add_holder), but for `writer`, which may be NULL.
 */
void pipeline_allow_sweeps(struct pipeline *pipeline, struct ktr_writer *writer);

/* Opens the stages and starts the source. The first pipeline_next does it otherwise. */
int pipeline_start(struct pipeline *pipeline, struct error *err);
const struct trace *pipeline_trace(const struct pipeline *pipeline);
struct selector *pipeline_selector(const struct pipeline *pipeline);
/* The open stage of this kind, or NULL. */
struct stage *pipeline_stage(const struct pipeline *pipeline, const struct stage_ops *ops);
/* Whether the last batch is the final one, which has what the stages had left. */
bool pipeline_finished(const struct pipeline *pipeline);
/* Returns 1 and a batch, perhaps empty and good until the next call; or 0 at the end; or -1. */
int pipeline_next(struct pipeline *pipeline, struct batch **batch, struct error *err);

/* Runs a source, the stages that the subscription needs, and the selection. */
#include "stages/pipeline.h"

#include "select/patterns.h"

REGISTRY(stages);

struct pipeline {
	struct source *source;
	struct trace *trace;
	struct selector *selector;
	struct batch *batch;
	struct batch *held_back; /* the events that begin the next batch */
	struct ktr_writer *writer;
	VECTOR(struct stage *) stages;
	struct words patterns;
	int64_t past_window_ns;
	bool every_event, every_loss, keep_all, sweeps, started, finished;
	bool delivered[TYPES_MAX];
	VECTOR(bool) selected;
};

static void consider_type(void *context, struct event_type *type)
{
	struct pipeline *pipeline = context;

	if ((pipeline->every_event && !type->origin) || patterns_match(&pipeline->patterns, type))
		pipeline_want(pipeline, type->id, ALL_FIELDS);
	else if (pipeline->delivered[type->id])
		pipeline_want(pipeline, type->id, 0);
}

static void keep(void *context)
{
	struct pipeline *pipeline = context;

	batch_keep(pipeline->held_back);
	for (size_t i = 0; i < pipeline->stages.count; i++)
		pipeline->stages.items[i]->ops->keep(pipeline->stages.items[i]);
}

struct pipeline *pipeline_create(struct source *source, const struct selection *selection,
				 struct error *err)
{
	static const struct selection everything;
	struct selector *selector =
		selector_create(source, selection ? selection : &everything, err);

	if (!selector)
		return NULL;
	struct pipeline *pipeline = NEW(struct pipeline);

	pipeline->source = source;
	pipeline->trace = source->trace;
	pipeline->selector = selector;
	pipeline->batch = batch_create(source->trace);
	pipeline->held_back = batch_create(source->trace);
	trace_add_holder(source->trace, keep, pipeline);
	source->trace->on_type = consider_type;
	source->trace->on_type_context = pipeline;
	return pipeline;
}

void pipeline_destroy(struct pipeline *pipeline)
{
	pipeline->trace->on_type = NULL;
	trace_drop_holder(pipeline->trace, pipeline);
	for (size_t i = 0; i < pipeline->stages.count; i++)
		pipeline->stages.items[i]->ops->close(pipeline->stages.items[i]);
	VECTOR_FREE(pipeline->stages);
	VECTOR_FREE(pipeline->selected);
	words_free(&pipeline->patterns);
	selector_destroy(pipeline->selector);
	batch_destroy(pipeline->batch);
	batch_destroy(pipeline->held_back);
	free(pipeline);
}

bool pipeline_want(struct pipeline *pipeline, type_id id, uint64_t fields)
{
	struct event_type *type = trace_type(pipeline->trace, id);

	if (!selector_takes(pipeline->selector, type))
		return false;
	type_want(type, fields);
	type_want(type, selector_fields(pipeline->selector, type));
	pipeline->delivered[id] = true;
	return true;
}

void pipeline_want_matching(struct pipeline *pipeline, const char *pattern)
{
	if (pattern)
		*VECTOR_ADD(pipeline->patterns) =
			trace_copy_text(pipeline->trace, pattern, strlen(pattern));
	else
		pipeline->every_event = true;
	for (size_t i = 0; i < pipeline->trace->types.count; i++)
		consider_type(pipeline, pipeline->trace->types.items[i]);
}

void pipeline_want_loss(struct pipeline *pipeline)
{
	pipeline->delivered[EVENT_TRACE_LOST] = pipeline->every_loss = true;
}

bool pipeline_delivers(const struct pipeline *pipeline, type_id type)
{
	return pipeline->delivered[type];
}

void pipeline_keep_all(struct pipeline *pipeline)
{
	pipeline->keep_all = true;
}

void pipeline_read_past_window(struct pipeline *pipeline, int64_t ns)
{
	pipeline->past_window_ns = ns;
}

const bool *pipeline_selected(const struct pipeline *pipeline)
{
	return pipeline->selected.items;
}

void pipeline_allow_sweeps(struct pipeline *pipeline, struct ktr_writer *writer)
{
	pipeline->sweeps = true;
	pipeline->writer = writer;
}

bool pipeline_finished(const struct pipeline *pipeline)
{
	return pipeline->finished;
}

static void open_stage(struct pipeline *pipeline, const struct stage_ops *ops)
{
	struct trace *trace = pipeline->trace;
	struct stage *stage = ops->open(trace, selector_by_task(pipeline->selector));

	if (!stage)
		return;
	stage->ops = ops;
	stage->trace = trace;
	stage->pipeline = pipeline;
	*VECTOR_ADD(pipeline->stages) = stage;
	/* What begins in the window may end at any time after it. */
	trace->until = TIME_MAX;
	if (stage->needs_history)
		trace->since = TIME_MIN;
}

static int by_rank(const void *a, const void *b)
{
	const struct stage *left = *(struct stage *const *)a, *right = *(struct stage *const *)b;

	if (left->ops->rank != right->ops->rank)
		return COMPARE(left->ops->rank, right->ops->rank);
	return COMPARE((uintptr_t)left->ops, (uintptr_t)right->ops);
}

int pipeline_start(struct pipeline *pipeline, struct error *err)
{
	if (pipeline->started)
		return 0;
	pipeline->started = true;
	selector_start(pipeline->selector);
	for (int rank = STAGE_RANK_MAX; rank >= 0; rank--)
		REGISTRY_EACH(struct stage_ops, ops, stages)
			if (ops->rank == rank)
				open_stage(pipeline, ops);
	VECTOR_SORT(pipeline->stages, by_rank);
	return source_start(pipeline->source, err);
}

const struct trace *pipeline_trace(const struct pipeline *pipeline)
{
	return pipeline->trace;
}

struct selector *pipeline_selector(const struct pipeline *pipeline)
{
	return pipeline->selector;
}

struct stage *pipeline_stage(const struct pipeline *pipeline, const struct stage_ops *ops)
{
	for (size_t i = 0; i < pipeline->stages.count; i++)
		if (pipeline->stages.items[i]->ops == ops)
			return pipeline->stages.items[i];
	return NULL;
}

static bool past_window(const struct pipeline *pipeline)
{
	struct window window = selector_window(pipeline->selector);

	if (!pipeline->trace->info.live)
		window.until = saturating_add(window.until, pipeline->past_window_ns);
	if (window.until == TIME_MAX || pipeline->source->watermark < window.until ||
	    pipeline->held_back->count)
		return false;
	for (size_t i = 0; i < pipeline->stages.count; i++) {
		struct stage *stage = pipeline->stages.items[i];

		if (!pipeline->trace->info.live &&
		    stage->ops->waiting(stage, window.since, window.until))
			return false;
	}
	return true;
}

/* The usual cases, which need no look at each event. Returns whether this is one of them. */
static bool select_whole_types(const struct pipeline *pipeline, struct batch *batch)
{
	bool kept[2] = { false, false }, dropped[2] = { false, false };

	for (size_t type = 0; type < batch->rows.count; type++) {
		bool is_result = trace_type(pipeline->trace, (type_id)type)->origin;

		if (batch_has(batch, (type_id)type))
			(pipeline->delivered[type] ? kept : dropped)[is_result] = true;
	}
	if (dropped[true] || (kept[false] && dropped[false]))
		return false;
	if (dropped[false])
		batch_drop_events(batch);
	return true;
}

static void select_events(struct pipeline *pipeline)
{
	struct batch *batch = pipeline->batch;
	bool by_type_only = selector_by_type_only(pipeline->selector);

	if (by_type_only && !pipeline->keep_all && select_whole_types(pipeline, batch))
		return;
	(void)VECTOR_AT(pipeline->selected, batch->count);
	bool *keep = pipeline->selected.items;
	const type_id *types = batch->type;

	for (uint32_t i = 0, count = batch->count; i < count; i++)
		keep[i] = pipeline->delivered[types[i]];
	if (!by_type_only)
		selector_apply(pipeline->selector, batch, keep);
	if (pipeline->every_loss && batch_has(batch, EVENT_TRACE_LOST)) {
		int64_t since = selector_window(pipeline->selector).since;

		for (uint32_t i = 0; i < batch->first_result; i++)
			keep[i] |= batch->type[i] == EVENT_TRACE_LOST && batch->time[i] >= since;
	}
	if (!pipeline->keep_all)
		batch_retain(batch, keep);
}

static int sweep(struct pipeline *pipeline, struct error *err)
{
	const struct trace *trace = pipeline->trace;

	for (size_t i = 0; i < pipeline->stages.count; i++)
		if (!pipeline->stages.items[i]->ops->keep)
			return 0;
	int swept = sweep_if_due(pipeline->source, pipeline->writer, err);

	for (size_t i = 0; swept > 0 && i < pipeline->stages.count; i++) {
		struct stage *stage = pipeline->stages.items[i];

		for (size_t k = 0; stage->ops->forget && k < trace->unused_slots.count; k++)
			stage->ops->forget(stage, trace->unused_slots.items[k]);
	}
	return swept;
}

static uint32_t count_ready(const struct pipeline *pipeline)
{
	const struct batch *batch = pipeline->batch;
	uint32_t ready = batch->count;

	for (size_t i = 0; i < pipeline->stages.count; i++) {
		struct stage *stage = pipeline->stages.items[i];
		uint32_t its = stage->ops->ready ? stage->ops->ready(stage, batch) : ready;

		ready = MIN(ready, its);
	}
	return ready;
}

static int read_source(struct pipeline *pipeline, struct error *err)
{
	struct batch *batch = pipeline->batch, *held_back = pipeline->held_back;
	int more = source_next(pipeline->source, batch, err);

	if (more < 0)
		return -1;
	for (uint32_t i = 0; i < held_back->count; i++)
		batch_copy(batch, held_back, i);
	batch_move_last_first(batch, held_back->count);
	batch_clear(held_back);
	uint32_t ready = more ? count_ready(pipeline) : batch->count;

	for (uint32_t i = ready; i < batch->count; i++)
		batch_copy(held_back, batch, i);
	if (held_back->count)
		batch->watermark = MIN(batch->watermark, batch->time[ready]);
	batch->first_result = batch->count = ready;
	return more || batch->count;
}

int pipeline_next(struct pipeline *pipeline, struct batch **batch, struct error *err)
{
	*batch = pipeline->batch;
	if (pipeline_start(pipeline, err) < 0)
		return -1;
	batch_clear(*batch);
	if (pipeline->finished)
		return 0;
	if (pipeline->sweeps && sweep(pipeline, err) < 0)
		return -1;
	int more = past_window(pipeline)
			   ? selector_read_gaps(pipeline->selector, pipeline->source, *batch, err)
			   : read_source(pipeline, err);

	if (more < 0)
		return -1;
	selector_observe(pipeline->selector, *batch);
	pipeline->finished = !more;
	for (size_t i = 0; i < pipeline->stages.count; i++) {
		struct stage *stage = pipeline->stages.items[i];

		if (more)
			stage->ops->run(stage, *batch);
		else if (stage->ops->finish)
			stage->ops->finish(stage, *batch);
	}
	if (pipeline->stages.count > 1)
		batch_sort_results(*batch);
	select_events(pipeline);
	return 1;
}

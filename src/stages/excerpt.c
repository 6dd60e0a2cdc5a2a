/*
 * Events are numbered as they come, and marked in a bitmap. The stages say which belong together:
 * a selected beginning brings the rest of its call or I/O along, and a selected result all of it.
 */
#include "stages/excerpt.h"

#include "event/wakeup.h"
#include "select/missing.h"
#include "stages/block/follow.h"
#include "stages/waits/sched_excerpt.h"

#define SYSCALL_DEPTH UINT64_MAX /* beside the depths of a task's kernel functions */

/* Packed into a map's value. */
#define ENTRY(number, marked) ((number) << 1 | (marked))
#define ENTRY_NUMBER(entry) ((entry) >> 1)
#define ENTRY_MARKED(entry) ((entry)&1)

struct excerpt {
	struct pipeline *pipeline;
	struct block_stage *block;
	struct sched_excerpt *scheduling; /* or NULL */
	bool looks_back, follows_ios, keeps_processes;
	struct map entries;   /* by task and depth */
	struct map functions; /* the same, for their names */
	/* By an I/O's id and 0, the count of its events, as an entry; and from 1, their numbers. */
	struct map ios;
	VECTOR(uint64_t) ended_ios;
	VECTOR(uint64_t) marks;
	uint64_t first_mark;       /* the number of the bitmap's first event */
	uint64_t marked, retained; /* how many events each has been through */
	VECTOR(bool) keep;
};

static enum kept_scheduling scheduling_in(const struct selection *selection,
					  const struct pipeline *pipeline)
{
	const struct trace *trace = pipeline_trace(pipeline);
	bool has_spans = pipeline_delivers(pipeline, EVENT_TRACE_SPAN),
	     has_sums = pipeline_delivers(pipeline, EVENT_TRACE_SUMMED);

	if (selection_is_empty(selection))
		return SCHEDULING_AS_RECORDED;
	if (trace_fact(trace, FACT_SHORT_WAITS) ? !has_spans && !has_sums
						: !pipeline_delivers(pipeline, EVENT_SCHED_SWITCH))
		return SCHEDULING_LEFT_OUT;
	if (selection->cpus.count || selection->devices.count || selection->syscalls.count ||
	    selection_by_outcome(selection) || selection->where || has_spans != has_sums)
		return SCHEDULING_IN_PIECES;
	return selection_by_task(selection) ? SCHEDULING_OF_SELECTED : SCHEDULING_AS_RECORDED;
}

static bool mends_scheduling(const struct selection *selection, const struct pipeline *pipeline)
{
	return scheduling_in(selection, pipeline) < SCHEDULING_IN_PIECES &&
	       (selection_by_task(selection) || selection_has_window(selection));
}

bool excerpt_is_needed(const struct selection *selection, const struct pipeline *pipeline)
{
	return selection->cpus.count || selection->comms.count || selection->cgroups.count ||
	       selection->syscalls.count || selection->where ||
	       mends_scheduling(selection, pipeline);
}

struct copy_limits excerpt_limits(const struct selection *selection,
				  const struct pipeline *pipeline)
{
	int64_t since = selector_window(pipeline_selector(pipeline)).since;

	return (struct copy_limits){ since == TIME_MIN ? 0 : since,
				     scheduling_in(selection, pipeline) };
}

static bool is_call(type_id type)
{
	return type == RESULT_SYSCALLS || type == RESULT_UNFINISHED || type == RESULT_CALLS;
}

static bool is_io(type_id type)
{
	return type == RESULT_IOS || type == RESULT_REQUESTS;
}

int excerpt_check_results(const struct trace *trace, const struct pipeline *pipeline,
			  struct error *err)
{
	int any = 0;

	for (type_id id = BUILTIN_EVENTS; id < BUILTIN_TYPES; id++) {
		if (!pipeline_delivers(pipeline, id))
			continue;
		if (!is_call(id) && !is_io(id))
			return error_usage(err,
					   "'%s' is worked out when a trace is read, and cannot be "
					   "stored (select by task or time instead)",
					   trace_type(trace, id)->name);
		any = 1;
	}
	return any;
}

static void want_pairs(struct trace *trace, const struct pipeline *pipeline, type_id result,
		       type_id end)
{
	type_id entry = trace_type(trace, result)->origin->id;

	if (pipeline_delivers(pipeline, result) ||
	    (pipeline_delivers(pipeline, entry) && pipeline_delivers(pipeline, end))) {
		trace_want(trace, result, 0);
		trace_want(trace, entry, ALL_FIELDS);
		trace_want(trace, end, ALL_FIELDS);
	}
}

static void state_subscription(struct trace *trace, struct pipeline *pipeline)
{
	want_pairs(trace, pipeline, RESULT_SYSCALLS, EVENT_SYSCALL_RETURN);
	if (pipeline_delivers(pipeline, RESULT_UNFINISHED))
		trace_want(trace, EVENT_SYSCALL_ENTRY, ALL_FIELDS);
	want_pairs(trace, pipeline, RESULT_CALLS, EVENT_FUNC_RETURN);
	want_pairs(trace, pipeline, RESULT_IOS, EVENT_BLOCK_COMPLETE);
	if (trace_type(trace, RESULT_CALLS)->wanted) {
		trace_want(trace, RESULT_CALLS, BIT(CALLS_DEPTH));
		trace_want(trace, EVENT_FUNC_ENTRY, BIT(FUNC_ENTRY_DEPTH));
		trace_want(trace, EVENT_FUNC_RETURN, BIT(FUNC_RETURN_DEPTH));
	}
	if (pipeline_delivers(pipeline, RESULT_IOS) ||
	    pipeline_delivers(pipeline, RESULT_REQUESTS)) {
		trace_want(trace, RESULT_IOS, 0);
		for (type_id id = EVENT_BLOCK_QUEUE; type_is_block(id); id++)
			trace_want(trace, id, ALL_FIELDS);
	}
	pipeline_keep_all(pipeline);
}

struct excerpt *excerpt_create(struct trace *trace, struct pipeline *pipeline,
			       const struct selection *selection, bool looks_back)
{
	struct excerpt *excerpt = NEW(struct excerpt);

	state_subscription(trace, pipeline);
	excerpt->pipeline = pipeline;
	excerpt->looks_back = looks_back;
	excerpt->follows_ios = trace_type(trace, RESULT_IOS)->wanted;
	if (mends_scheduling(selection, pipeline))
		excerpt->scheduling =
			sched_excerpt_create(trace, pipeline, selection_by_task(selection));
	return excerpt;
}

void excerpt_keep_processes(struct excerpt *excerpt)
{
	excerpt->keeps_processes = true;
}

void excerpt_start(struct excerpt *excerpt)
{
	if (excerpt->follows_ios)
		excerpt->block = block_stage_of(excerpt->pipeline);
	if (excerpt->block)
		block_keep_links(excerpt->block);
}

void excerpt_destroy(struct excerpt *excerpt)
{
	if (excerpt->scheduling)
		sched_excerpt_destroy(excerpt->scheduling);
	map_free(&excerpt->entries);
	map_free(&excerpt->functions);
	map_free(&excerpt->ios);
	VECTOR_FREE(excerpt->ended_ios);
	VECTOR_FREE(excerpt->marks);
	VECTOR_FREE(excerpt->keep);
	free(excerpt);
}

static uint64_t *word_of(struct excerpt *excerpt, uint64_t number)
{
	return VECTOR_AT(excerpt->marks, (number - excerpt->first_mark) / 64);
}

static uint64_t bit_of(const struct excerpt *excerpt, uint64_t number)
{
	return BIT((number - excerpt->first_mark) % 64);
}

static void mark(struct excerpt *excerpt, uint64_t number)
{
	*word_of(excerpt, number) |= bit_of(excerpt, number);
}

/* An event whose beginning is marked follows it as far as the window goes. */
static void bring_along(struct excerpt *excerpt, const struct batch *batch, uint32_t event)
{
	if (pipeline_delivers(excerpt->pipeline, batch->type[event]) &&
	    window_holds(selector_window(pipeline_selector(excerpt->pipeline)), batch->time[event]))
		mark(excerpt, excerpt->marked + event);
}

static uint64_t task_of(const struct batch *batch, uint32_t event)
{
	return trace_task_info(batch->trace, batch->task_info[event])->task;
}

static void note_entry(struct excerpt *excerpt, const struct batch *batch, uint32_t event,
		       bool selected)
{
	struct row row = batch_row(batch, event);
	uint64_t task = task_of(batch, event), depth = SYSCALL_DEPTH;

	if (batch->type[event] == EVENT_FUNC_ENTRY) {
		depth = row_get(row, FUNC_ENTRY_DEPTH);
		*map_at(&excerpt->functions, task, depth) = row_get(row, FUNC_FUNCTION);
	}
	*map_at(&excerpt->entries, task, depth) = ENTRY(excerpt->marked + event, selected);
}

/* Whether a function's return, without its entry, would end an outer call of the same function. */
static bool is_inside_itself(const struct excerpt *excerpt, uint64_t task, uint64_t depth,
			     uint64_t function)
{
	while (depth--) {
		const uint64_t *entry = map_find(&excerpt->entries, task, depth);

		if (entry && ENTRY_MARKED(*entry) &&
		    *map_find(&excerpt->functions, task, depth) == function)
			return true;
	}
	return false;
}

static void end_call(struct excerpt *excerpt, const struct batch *batch, uint32_t result,
		     bool selected)
{
	struct row row = batch_row(batch, result);
	bool is_function = batch->type[result] == RESULT_CALLS;
	uint64_t task = task_of(batch, result);
	uint64_t depth = is_function ? row_get(row, CALLS_DEPTH) : SYSCALL_DEPTH;
	const uint64_t *entry = map_find(&excerpt->entries, task, depth);
	uint32_t end = batch->ended_by[result];

	if (entry && selected)
		mark(excerpt, ENTRY_NUMBER(*entry));
	if (!entry || end == NO_EVENT)
		return;
	uint64_t number = excerpt->marked + end;

	if (selected) {
		mark(excerpt, number);
	} else if (ENTRY_MARKED(*entry)) {
		bring_along(excerpt, batch, end);
	} else if (is_function &&
		   is_inside_itself(excerpt, task, depth, row_get(row, CALLS_FUNCTION))) {
		*word_of(excerpt, number) &= ~bit_of(excerpt, number);
	}
	map_remove(&excerpt->entries, task, depth);
	map_remove(&excerpt->functions, task, depth);
}

static void note_link(struct excerpt *excerpt, const struct batch *batch, struct block_link link,
		      bool selected)
{
	uint64_t *head = map_at(&excerpt->ios, link.io, 0);
	bool marked =
		ENTRY_MARKED(*head) || (selected && batch->type[link.event] == EVENT_BLOCK_QUEUE);
	uint64_t count = ENTRY_NUMBER(*head) + excerpt->looks_back;

	*head = ENTRY(count, marked);
	if (excerpt->looks_back)
		*map_at(&excerpt->ios, link.io, count) = excerpt->marked + link.event;
	if (marked)
		bring_along(excerpt, batch, link.event);
}

static uint64_t events_of_io(const struct excerpt *excerpt, uint64_t io)
{
	const uint64_t *head = map_find(&excerpt->ios, io, 0);

	return head ? ENTRY_NUMBER(*head) : 0;
}

static void end_io(struct excerpt *excerpt, const struct batch *batch, uint32_t result,
		   bool selected)
{
	bool ends = batch->type[result] == RESULT_IOS;
	uint64_t io = row_get(batch_row(batch, result), ends ? IOS_ID : REQUESTS_IO);

	for (uint64_t i = selected ? events_of_io(excerpt, io) : 0; i; i--)
		mark(excerpt, *map_find(&excerpt->ios, io, i));
	if (ends)
		*VECTOR_ADD(excerpt->ended_ios) = io;
}

/* Only once the batch is through, since a request's result may follow that of its I/O. */
static void forget_ended_ios(struct excerpt *excerpt)
{
	for (size_t i = 0; i < excerpt->ended_ios.count; i++) {
		uint64_t io = excerpt->ended_ios.items[i];

		for (uint64_t count = events_of_io(excerpt, io) + 1; count--;)
			map_remove(&excerpt->ios, io, count);
	}
	excerpt->ended_ios.count = 0;
}

void excerpt_mark(struct excerpt *excerpt, const struct batch *batch)
{
	struct window window = selector_window(pipeline_selector(excerpt->pipeline));
	const bool *selected = pipeline_selected(excerpt->pipeline);
	size_t link_count = 0;
	const struct block_link *links =
		excerpt->block ? block_links(excerpt->block, &link_count) : NULL;
	struct batch_walk walk = batch_walk(batch);

	if (!excerpt->looks_back) {
		excerpt->marks.count = 0;
		excerpt->first_mark = excerpt->marked;
	}
	for (size_t i = 0; i < link_count; i++)
		if (links[i].event < batch->first_result)
			note_link(excerpt, batch, links[i], selected[links[i].event]);
	for (uint32_t i; batch_walk_next(&walk, &i);) {
		type_id type = batch->type[i];

		if (i < batch->first_result && selected[i] &&
		    (type != EVENT_TRACE_LOST || gap_touches(window, batch, i)))
			mark(excerpt, excerpt->marked + i);
		if (i < batch->first_result && excerpt->scheduling &&
		    sched_excerpt_takes(
			    excerpt->scheduling, batch, i,
			    selected[i] || (excerpt->keeps_processes && type_is_process(type))))
			mark(excerpt, excerpt->marked + i);
		if (type == EVENT_SYSCALL_ENTRY || type == EVENT_FUNC_ENTRY)
			note_entry(excerpt, batch, i, selected[i]);
		else if (type == EVENT_PROCESS_EXIT)
			map_remove(&excerpt->entries, task_of(batch, i), SYSCALL_DEPTH);
		else if (is_call(type))
			end_call(excerpt, batch, i, selected[i] && excerpt->looks_back);
		else if (is_io(type))
			end_io(excerpt, batch, i, selected[i]);
	}
	forget_ended_ios(excerpt);
	excerpt->marked += batch->first_result;
}

bool excerpt_has(struct excerpt *excerpt, uint32_t event)
{
	uint64_t number = excerpt->first_mark + event;

	return *word_of(excerpt, number) & bit_of(excerpt, number);
}

void excerpt_retain(struct excerpt *excerpt, struct batch *batch)
{
	excerpt->keep.count = 0;
	(void)VECTOR_AT(excerpt->keep, batch->count);
	for (uint32_t i = 0; i < batch->first_result; i++, excerpt->retained++)
		if (*word_of(excerpt, excerpt->retained) & bit_of(excerpt, excerpt->retained))
			excerpt->keep.items[i] = true;
	batch_retain(batch, excerpt->keep.items);
}

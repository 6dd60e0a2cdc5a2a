/* Weighs waits, system calls and events by their stacks. */
#include "answers/flames/flames.h"

#include <stdio.h>

#include "answers/flames/functions.h"
#include "stages/waits/spans.h"

struct flames {
	struct pipeline *pipeline;
	struct trace *trace;
	uint64_t graphs;
	struct flame_tree trees[FLAME_GRAPHS];
	struct function_flames *functions; /* or NULL */
	struct span_reader spans;
	string_id wait_labels[WAIT_KINDS], state_labels[SPAN_STATES];
};

static string_id bracketed(struct trace *trace, const char *name)
{
	char label[64];

	snprintf(label, sizeof(label), "[%s]", name);
	return trace_name(trace, label);
}

static void want_waits(struct flames *flames)
{
	if (!selector_takes(pipeline_selector(flames->pipeline),
			    trace_type(flames->trace, RESULT_WAITS))) {
		flames->graphs &= ~BIT(FLAME_WAITS);
		return;
	}
	spans_want(flames->trace);
	flames->spans.pipeline = flames->pipeline;
	for (size_t state = 0; state < SPAN_STATES; state++)
		flames->state_labels[state] = bracketed(flames->trace, span_state_names[state]);
	flames->wait_labels[WAIT_NONE] = flames->state_labels[SPAN_BLOCKED];
	for (size_t kind = WAIT_NONE + 1; kind < WAIT_KINDS; kind++)
		flames->wait_labels[kind] = bracketed(flames->trace, wait_kind_names[kind]);
}

static void want_calls(struct flames *flames)
{
	uint64_t fields = BIT(SYSCALLS_NAME) | BIT(SYSCALLS_DURATION) | BIT(SYSCALLS_USER_STACK);

	pipeline_want(flames->pipeline, RESULT_SYSCALLS, fields);
	pipeline_want(flames->pipeline, RESULT_UNFINISHED, fields);
}

static bool is_file_call(type_id type)
{
	return type >= EVENT_FILE_OPEN && type <= EVENT_FILE_SYNC;
}

static void want_events(struct flames *flames)
{
	for (size_t i = 0; i < flames->trace->types.count; i++) {
		const struct event_type *type = flames->trace->types.items[i];

		if (pipeline_delivers(flames->pipeline, type->id) && !type->origin)
			pipeline_want(flames->pipeline, type->id,
				      BIT(type->stack_field) |
					      (is_file_call(type->id) ? BIT(FILE_DURATION) : 0));
	}
}

struct flames *flames_create(struct pipeline *pipeline, struct trace *trace,
			     struct flame_options options)
{
	struct flames *flames = NEW(struct flames);
	struct flame_tree *trees = flames->trees;

	*flames = (struct flames){ pipeline, trace, options.graphs };
	for (size_t graph = 0; graph < FLAME_GRAPHS; graph++)
		trees[graph].keeps_frames = options.keep_frames;
	if (options.graphs & BIT(FLAME_WAITS))
		want_waits(flames);
	if (options.graphs & BIT(FLAME_CALL_TIME))
		want_calls(flames);
	if (options.graphs & (BIT(FLAME_EVENTS) | BIT(FLAME_EVENT_TIME)))
		want_events(flames);
	if (options.graphs & BIT(FLAME_FUNCTION_TIME))
		flames->functions = function_flames_create(
			pipeline, &trees[FLAME_FUNCTION_TIME],
			options.graphs & BIT(FLAME_FUNCTION_CALLS) ? &trees[FLAME_FUNCTION_CALLS]
								   : NULL,
			options.functions_by_task);
	return flames;
}

void flames_destroy(struct flames *flames)
{
	if (flames->functions)
		function_flames_destroy(flames->functions);
	for (size_t graph = 0; graph < FLAME_GRAPHS; graph++)
		flame_tree_free(&flames->trees[graph]);
	span_reader_free(&flames->spans);
	free(flames);
}

static node_id task_node(struct flame_tree *tree, const struct trace *trace, task_info_id who)
{
	return flame_tree_child(tree, NODE_ROOT, trace_task_info(trace, who)->comm);
}

/* A short wait has no kernel stack, and its call and kind stand in for one. */
static node_id wait_node(struct flames *flames, const struct span *span)
{
	struct flame_tree *tree = &flames->trees[FLAME_WAITS];
	const struct sleep *sleep = &span->sleep;
	node_id node = task_node(tree, flames->trace, span->who);

	if (span->state != SPAN_BLOCKED)
		return flame_tree_child(tree, node, flames->state_labels[span->state]);
	node = flame_tree_stack(tree, flames->trace, node, sleep->user_stack);
	if (sleep->stack != STRING_EMPTY)
		return flame_tree_stack(tree, flames->trace, node, sleep->stack);
	if (sleep->syscall != STRING_EMPTY)
		node = flame_tree_child(tree, node, sleep->syscall);
	return flame_tree_child(tree, node, flames->wait_labels[sleep->class.kind]);
}

static void add_waits(struct flames *flames)
{
	size_t count;
	const struct span *spans = spans_read(&flames->spans, &count);

	if (!count)
		return;
	struct window window = selector_window(pipeline_selector(flames->pipeline));
	const bool *selected = spans_select(&flames->spans, flames->trace, spans, count);

	for (size_t i = 0; i < count; i++) {
		const struct span *span = &spans[i];
		int64_t ns =
			wrapping_sub(MIN(span->end, window.until), MAX(span->start, window.since));

		if (selected[i] && ns > 0 && span->state != SPAN_RUNNING &&
		    span->state != SPAN_UNKNOWN)
			flame_tree_weigh(&flames->trees[FLAME_WAITS], wait_node(flames, span),
					 (uint64_t)ns);
	}
}

static void add_calls(struct flames *flames, const struct batch *batch)
{
	struct flame_tree *tree = &flames->trees[FLAME_CALL_TIME];

	for (uint32_t i = batch->first_result; i < batch->count; i++) {
		if (batch->type[i] != RESULT_SYSCALLS && batch->type[i] != RESULT_UNFINISHED)
			continue;
		struct row call = batch_row(batch, i);
		node_id node = task_node(tree, flames->trace, batch->task_info[i]);

		node = flame_tree_stack(tree, flames->trace, node,
					(string_id)row_get(call, SYSCALLS_USER_STACK));
		node = flame_tree_child(tree, node, (string_id)row_value(call, SYSCALLS_NAME));
		flame_tree_weigh(tree, node, row_value(call, SYSCALLS_DURATION));
	}
}

static bool has_event_stacks(const struct batch *batch)
{
	for (size_t id = 0; id < batch->rows.count; id++) {
		const struct event_type *type = trace_type(batch->trace, (type_id)id);
		const struct rows *rows = batch->rows.items[id];
		uint64_t present = 0;

		for (uint32_t i = 0; rows && !type->origin && i < rows->count; i++)
			present |= rows->present[i];
		if (present & BIT(type->stack_field))
			return true;
	}
	return false;
}

/* The event's own name goes below its innermost frame. Those of scheduling are in FLAME_WAITS. */
static void add_events(struct flames *flames, const struct batch *batch)
{
	for (uint32_t i = 0; i < batch->first_result; i++) {
		const struct event_type *type = trace_type(batch->trace, batch->type[i]);
		struct row event = batch_row(batch, i);
		string_id stack = (string_id)row_get(event, type->stack_field);
		bool lasts = is_file_call(type->id) && row_has(event, FILE_DURATION);
		struct flame_tree *tree = &flames->trees[lasts ? FLAME_EVENT_TIME : FLAME_EVENTS];
		bool is_wait = type->id == EVENT_SCHED_SWITCH || type->id == EVENT_WAIT_STATE;

		if (stack == STRING_EMPTY || (is_wait && flames->graphs & BIT(FLAME_WAITS)))
			continue;
		node_id node = flame_tree_stack(tree, flames->trace, NODE_ROOT, stack);

		node = flame_tree_child(tree, node, trace_name(flames->trace, type->name));
		flame_tree_weigh(tree, node, lasts ? row_value(event, FILE_DURATION) : 1);
	}
}

void flames_add(struct flames *flames, const struct batch *batch)
{
	if (flames->graphs & BIT(FLAME_WAITS))
		add_waits(flames);
	if (flames->graphs & BIT(FLAME_CALL_TIME))
		add_calls(flames, batch);
	if (flames->functions)
		function_flames_add(flames->functions, batch);
	if (flames->graphs & (BIT(FLAME_EVENTS) | BIT(FLAME_EVENT_TIME)) && has_event_stacks(batch))
		add_events(flames, batch);
}

void flames_finish(struct flames *flames)
{
	if (flames->graphs & BIT(FLAME_WAITS))
		add_waits(flames);
	if (flames->trees[FLAME_FUNCTION_TIME].total)
		flames->trees[FLAME_FUNCTION_CALLS].total = 0;
}

const struct flame_tree *flames_tree(const struct flames *flames, enum flame_graph graph)
{
	return &flames->trees[graph];
}

/* Finds each call's and each stack's place in a flame graph. */
#include "export/html/flames.h"

#include "event/stack.h"
#include "export/html/flame_tree.h"

#define PATH_MAX_FRAMES 256

/* One step of a task's way down a tree. */
struct step {
	string_id function;
	frame_id frame;
	uint32_t depth; /* as the pairing counts it; a selection may leave holes */
};

struct path {
	VECTOR(struct step) steps;
};

struct task_paths {
	struct path timed, called;
};

struct flames {
	struct trace *trace;
	struct flame_tree time, calls, stacks, stack_time;
	VECTOR(struct task_paths) by_slot;
	bool any_timed;
	struct map stack_counts, stack_times; /* by stack and type; an event is in one of them */
};

struct flames *flames_create(struct pipeline *pipeline, struct trace *trace)
{
	struct flames *flames = NEW(struct flames);

	flames->trace = trace;
	for (size_t i = 0; i < trace->types.count; i++) {
		const struct event_type *type = trace->types.items[i];

		if (pipeline_delivers(pipeline, type->id) && !type->origin)
			pipeline_want(pipeline, type->id, BIT(type->stack_field));
	}
	if (pipeline_delivers(pipeline, EVENT_FUNC_ENTRY))
		pipeline_want(pipeline, EVENT_FUNC_ENTRY, BIT(FUNC_FUNCTION) | BIT(FUNC_CALLER));
	if (pipeline_delivers(pipeline, RESULT_CALLS)) {
		pipeline_want(pipeline, RESULT_CALLS,
			      BIT(CALLS_FUNCTION) | BIT(CALLS_OWN) | BIT(CALLS_DEPTH));
		pipeline_want(pipeline, EVENT_FUNC_ENTRY, BIT(FUNC_ENTRY_DEPTH));
		pipeline_want(pipeline, EVENT_FUNC_RETURN, BIT(FUNC_RETURN_DEPTH));
	}
	return flames;
}

void flames_destroy(struct flames *flames)
{
	for (size_t i = 0; i < flames->by_slot.count; i++) {
		VECTOR_FREE(flames->by_slot.items[i].timed.steps);
		VECTOR_FREE(flames->by_slot.items[i].called.steps);
	}
	VECTOR_FREE(flames->by_slot);
	flame_tree_free(&flames->time);
	flame_tree_free(&flames->calls);
	flame_tree_free(&flames->stacks);
	flame_tree_free(&flames->stack_time);
	map_free(&flames->stack_counts);
	map_free(&flames->stack_times);
	free(flames);
}

static frame_id descend(struct flame_tree *tree, struct path *path, string_id function,
			uint32_t depth)
{
	size_t count = path->steps.count;
	frame_id frame = flame_tree_child(
		tree, count ? path->steps.items[count - 1].frame : FRAME_ROOT, function);

	if (count < PATH_MAX_FRAMES)
		*VECTOR_ADD(path->steps) = (struct step){ function, frame, depth };
	return frame;
}

/* Leaves the steps that are less deep. */
static void climb_to(struct path *path, uint32_t depth)
{
	while (path->steps.count && path->steps.items[path->steps.count - 1].depth >= depth)
		path->steps.count--;
}

static void enter_timed(struct flames *flames, struct path *path, struct row entry)
{
	uint32_t depth = (uint32_t)row_value(entry, FUNC_ENTRY_DEPTH);

	climb_to(path, depth);
	descend(&flames->time, path, (string_id)row_get(entry, FUNC_FUNCTION), depth);
}

static void leave_timed(struct flames *flames, struct path *path, struct row call)
{
	uint32_t depth = (uint32_t)row_get(call, CALLS_DEPTH);
	string_id function = (string_id)row_get(call, CALLS_FUNCTION);

	climb_to(path, depth + 1);
	const struct step *last =
		path->steps.count ? &path->steps.items[path->steps.count - 1] : NULL;
	bool entered = last && last->depth == depth && last->function == function;
	frame_id frame = entered ? last->frame : FRAME_ROOT;

	climb_to(path, depth);
	if (!entered)
		frame = descend(&flames->time, path, function, depth);
	climb_to(path, depth);
	flame_tree_weigh(&flames->time, frame, row_get(call, CALLS_OWN));
	flames->any_timed = true;
}

/* Without returns, a call hangs under the task's latest call of its caller. */
static void count_call(struct flames *flames, struct path *path, struct row entry)
{
	string_id caller = (string_id)row_get(entry, FUNC_CALLER);

	while (path->steps.count && path->steps.items[path->steps.count - 1].function != caller)
		path->steps.count--;
	if (!path->steps.count && caller)
		descend(&flames->calls, path, caller, 0);
	flame_tree_weigh(&flames->calls,
			 descend(&flames->calls, path, (string_id)row_get(entry, FUNC_FUNCTION), 0),
			 1);
}

static void add_functions(struct flames *flames, const struct batch *batch)
{
	struct batch_walk walk = batch_walk(batch);

	for (uint32_t event; batch_walk_next(&walk, &event);) {
		if (batch->type[event] != EVENT_FUNC_ENTRY && batch->type[event] != RESULT_CALLS)
			continue;
		struct row row = batch_row(batch, event);
		struct task_paths *paths =
			VECTOR_AT(flames->by_slot,
				  trace_task_info(batch->trace, batch->task_info[event])->slot);

		if (batch->type[event] == RESULT_CALLS) {
			leave_timed(flames, &paths->timed, row);
			continue;
		}
		if (row_has(row, FUNC_ENTRY_DEPTH))
			enter_timed(flames, &paths->timed, row);
		if (!flames->any_timed)
			count_call(flames, &paths->called, row);
	}
}

static bool has_stacks(const struct batch *batch)
{
	for (size_t type = 0; type < batch->rows.count; type++) {
		const struct rows *rows = batch->rows.items[type];
		uint64_t present = 0;

		for (uint32_t i = 0; rows && i < rows->count; i++)
			present |= rows->present[i];
		if (present & BIT(trace_type(batch->trace, (type_id)type)->stack_field))
			return true;
	}
	return false;
}

static void count_stacks(struct flames *flames, const struct batch *batch)
{
	for (uint32_t i = 0; i < batch->first_result; i++) {
		const struct event_type *type = trace_type(batch->trace, batch->type[i]);
		struct row event = batch_row(batch, i);
		uint64_t stack = row_get(event, type->stack_field);
		bool lasts = type->id >= EVENT_FILE_OPEN && type->id <= EVENT_FILE_SYNC &&
			     row_has(event, FILE_DURATION);

		if (stack && lasts)
			*map_at(&flames->stack_times, stack, type->id) +=
				row_value(event, FILE_DURATION);
		else if (stack)
			++*map_at(&flames->stack_counts, stack, type->id);
	}
}

void flames_add(struct flames *flames, const struct batch *batch)
{
	if (batch_has(batch, EVENT_FUNC_ENTRY) || batch_has(batch, RESULT_CALLS))
		add_functions(flames, batch);
	if (has_stacks(batch))
		count_stacks(flames, batch);
}

/* A stack lists its innermost frame first. The event's own name goes below that one. */
static void plant_stacks(struct trace *trace, const struct map *weights, struct flame_tree *tree)
{
	MAP_EACH(entry, weights) {
		const struct stack *stack = stack_of(trace, entry->key);
		frame_id frame = FRAME_ROOT;

		for (uint32_t i = stack->count; i--;)
			frame = flame_tree_child(tree, frame,
						 stack_frame_of(trace, stack->frames[i])->name);
		frame = flame_tree_child(
			tree, frame,
			trace_name(trace, trace_type(trace, (type_id)entry->subkey)->name));
		flame_tree_weigh(tree, frame, entry->value);
	}
}

void flames_write(struct flames *flames, struct page_rows *rows)
{
	if (flames->any_timed)
		flame_tree_write(&flames->time, flames->trace, "time", rows);
	else
		flame_tree_write(&flames->calls, flames->trace, "calls", rows);
	plant_stacks(flames->trace, &flames->stack_times, &flames->stack_time);
	flame_tree_write(&flames->stack_time, flames->trace, "stack_time", rows);
	plant_stacks(flames->trace, &flames->stack_counts, &flames->stacks);
	flame_tree_write(&flames->stacks, flames->trace, "stacks", rows);
}

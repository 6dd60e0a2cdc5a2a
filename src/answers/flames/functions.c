/* Follows each task up and down the tree of its kernel functions. */
#include "answers/flames/functions.h"

#define PATH_MAX_FRAMES 256

/* One step of a task's way down a tree. */
struct step {
	string_id function;
	node_id frame;
	uint32_t depth; /* as the pairing counts it; a selection may leave holes */
};

struct path {
	node_id root;
	VECTOR(struct step) steps;
};

struct task_paths {
	struct path timed, called;
};

struct function_flames {
	struct flame_tree *time, *calls;
	VECTOR(struct task_paths) by_slot;
	bool by_task, any_timed;
};

struct function_flames *function_flames_create(struct pipeline *pipeline, struct flame_tree *time,
					       struct flame_tree *calls, bool by_task)
{
	struct function_flames *flames = NEW(struct function_flames);

	*flames = (struct function_flames){ time, calls, .by_task = by_task };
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

void function_flames_destroy(struct function_flames *flames)
{
	for (size_t i = 0; i < flames->by_slot.count; i++) {
		VECTOR_FREE(flames->by_slot.items[i].timed.steps);
		VECTOR_FREE(flames->by_slot.items[i].called.steps);
	}
	VECTOR_FREE(flames->by_slot);
	free(flames);
}

static node_id descend(struct flame_tree *tree, struct path *path, string_id function,
		       uint32_t depth)
{
	size_t count = path->steps.count;
	node_id frame = flame_tree_child(
		tree, count ? path->steps.items[count - 1].frame : path->root, function);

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

static void enter_timed(struct function_flames *flames, struct path *path, struct row entry)
{
	uint32_t depth = (uint32_t)row_value(entry, FUNC_ENTRY_DEPTH);

	climb_to(path, depth);
	descend(flames->time, path, (string_id)row_get(entry, FUNC_FUNCTION), depth);
}

static void leave_timed(struct function_flames *flames, struct path *path, struct row call)
{
	uint32_t depth = (uint32_t)row_get(call, CALLS_DEPTH);
	string_id function = (string_id)row_get(call, CALLS_FUNCTION);

	climb_to(path, depth + 1);
	const struct step *last =
		path->steps.count ? &path->steps.items[path->steps.count - 1] : NULL;
	bool entered = last && last->depth == depth && last->function == function;
	node_id frame = entered ? last->frame : NODE_ROOT;

	climb_to(path, depth);
	if (!entered)
		frame = descend(flames->time, path, function, depth);
	climb_to(path, depth);
	flame_tree_weigh(flames->time, frame, row_get(call, CALLS_OWN));
	flames->any_timed = true;
}

/* Without returns, a call hangs under the task's latest call of its caller. */
static void count_call(struct function_flames *flames, struct path *path, struct row entry)
{
	string_id caller = (string_id)row_get(entry, FUNC_CALLER);

	while (path->steps.count && path->steps.items[path->steps.count - 1].function != caller)
		path->steps.count--;
	if (!path->steps.count && caller)
		descend(flames->calls, path, caller, 0);
	flame_tree_weigh(flames->calls,
			 descend(flames->calls, path, (string_id)row_get(entry, FUNC_FUNCTION), 0),
			 1);
}

void function_flames_add(struct function_flames *flames, const struct batch *batch)
{
	struct batch_walk walk = batch_walk(batch);

	if (!batch_has(batch, EVENT_FUNC_ENTRY) && !batch_has(batch, RESULT_CALLS))
		return;
	for (uint32_t event; batch_walk_next(&walk, &event);) {
		if (batch->type[event] != EVENT_FUNC_ENTRY && batch->type[event] != RESULT_CALLS)
			continue;
		struct row row = batch_row(batch, event);
		const struct task_info *task =
			trace_task_info(batch->trace, batch->task_info[event]);
		struct task_paths *paths = VECTOR_AT(flames->by_slot, task->slot);

		if (flames->by_task)
			paths->timed.root = flame_tree_child(flames->time, NODE_ROOT, task->comm);
		if (batch->type[event] == RESULT_CALLS) {
			leave_timed(flames, &paths->timed, row);
			continue;
		}
		if (row_has(row, FUNC_ENTRY_DEPTH))
			enter_timed(flames, &paths->timed, row);
		if (flames->calls && !flames->any_timed)
			count_call(flames, &paths->called, row);
	}
}

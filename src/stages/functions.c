/* Pairs each kernel function's entry with its return, giving `calls` and each event's depth. */
#include "stages/functions.h"

/* More than a kernel stack holds. Only entries that have no returns get this deep. */
#define DEPTH_MAX 256

struct frame {
	int64_t time, in_children;
	string_id function, caller;
	task_info_id task_info;
	uint16_t cpu;
};

struct call_stack {
	VECTOR(struct frame) frames;
	uint32_t generation; /* the frames are void unless it is the stage's */
};

struct function_stage {
	struct stage stage;
	VECTOR(struct call_stack) by_slot;
	uint32_t generation;
	bool results, entry_times, depths;
};

static struct stage *pair_open(struct trace *trace, bool owners)
{
	const struct event_type *result = trace_type(trace, RESULT_CALLS);
	const struct event_type *returns = trace_type(trace, EVENT_FUNC_RETURN);
	bool entry_times = returns->wanted_fields & BIT(FUNC_ENTRY_TIME);
	bool depths = returns->wanted_fields & BIT(FUNC_RETURN_DEPTH);

	if ((!result->wanted && !entry_times && !depths) ||
	    (trace->info.surveyed && !returns->total))
		return NULL;
	struct function_stage *pairs = NEW(struct function_stage);

	pairs->results = result->wanted;
	pairs->entry_times = entry_times;
	pairs->depths = depths;
	if (entry_times || depths || result->wanted_fields & BIT(CALLS_DEPTH))
		trace->look_back |= BIT(FOLLOW_FUNCTIONS);
	trace_want(trace, EVENT_FUNC_ENTRY, BIT(FUNC_FUNCTION));
	trace_want(trace, EVENT_FUNC_RETURN, BIT(FUNC_FUNCTION) | BIT(FUNC_DURATION));
	if (result->wanted_fields & BIT(CALLS_RET))
		trace_want(trace, EVENT_FUNC_RETURN, BIT(FUNC_RET));
	if (result->wanted_fields & BIT(CALLS_CALLER))
		trace_want(trace, EVENT_FUNC_ENTRY, BIT(FUNC_CALLER));
	return &pairs->stage;
}

static void pair_entry(struct function_stage *pairs, struct batch *batch, uint32_t event,
		       struct call_stack *stack)
{
	struct row row = batch_row(batch, event);

	if (stack->frames.count == DEPTH_MAX) {
		stack->frames.count = DEPTH_MAX / 2;
		memcpy(stack->frames.items, stack->frames.items + DEPTH_MAX / 2,
		       DEPTH_MAX / 2 * sizeof(struct frame));
	}
	if (pairs->depths)
		row_set(row, FUNC_ENTRY_DEPTH, stack->frames.count);
	*VECTOR_ADD(stack->frames) = (struct frame){
		.time = batch->time[event],
		.function = (string_id)row_get(row, FUNC_FUNCTION),
		.caller = (string_id)row_get(row, FUNC_CALLER),
		.task_info = batch->task_info[event],
		.cpu = batch->cpu[event],
	};
}

static struct row add_call(struct batch *batch, uint32_t event, const struct frame *frame,
			   int64_t duration)
{
	struct row result = batch_add_result(batch, RESULT_CALLS, frame->time, frame->cpu,
					     frame->task_info, event);
	struct row row = batch_row(batch, event);

	row_set(result, CALLS_FUNCTION, frame->function);
	row_set(result, CALLS_DURATION, (uint64_t)duration);
	if (frame->caller)
		row_set(result, CALLS_CALLER, frame->caller);
	if (row_has(row, FUNC_RET))
		row_set(result, CALLS_RET, row_value(row, FUNC_RET));
	return result;
}

/* A return that has measured itself is a call, though its depth and its children are unknown. */
static void add_call_without_entry(struct batch *batch, uint32_t event)
{
	struct row row = batch_row(batch, event);
	int64_t duration = MAX((int64_t)row_value(row, FUNC_DURATION), 0);
	struct frame frame = {
		.time = MAX(saturating_add(batch->time[event], -duration), TIME_MIN + 1),
		.function = (string_id)row_get(row, FUNC_FUNCTION),
		.task_info = batch->task_info[event],
		.cpu = batch->cpu[event],
	};

	add_call(batch, event, &frame, duration);
}

static void pair_return(struct function_stage *pairs, struct batch *batch, uint32_t event,
			struct call_stack *stack)
{
	struct row row = batch_row(batch, event);
	size_t depth = stack->frames.count;

	while (depth && stack->frames.items[depth - 1].function != row_get(row, FUNC_FUNCTION))
		depth--;
	if (!depth) {
		if (pairs->results && row_has(row, FUNC_DURATION))
			add_call_without_entry(batch, event);
		return;
	}
	stack->frames.count = --depth;
	struct frame *frame = &stack->frames.items[depth];
	int64_t duration = row_has(row, FUNC_DURATION)
				   ? (int64_t)row_value(row, FUNC_DURATION)
				   : wrapping_sub(batch->time[event], frame->time);

	duration = MAX(duration, 0);
	if (depth)
		frame[-1].in_children = saturating_add(frame[-1].in_children, duration);
	if (pairs->entry_times)
		row_set(row, FUNC_ENTRY_TIME, (uint64_t)frame->time);
	if (pairs->depths)
		row_set(row, FUNC_RETURN_DEPTH, depth);
	if (!pairs->results)
		return;
	struct row result = add_call(batch, event, frame, duration);

	row_set(result, CALLS_OWN, (uint64_t)MAX(duration - frame->in_children, 0));
	row_set(result, CALLS_DEPTH, depth);
}

static void pair_run(struct stage *stage, struct batch *batch)
{
	struct function_stage *pairs = CONTAINER_OF(stage, struct function_stage, stage);

	if (!batch_has(batch, EVENT_FUNC_ENTRY) && !batch_has(batch, EVENT_FUNC_RETURN) &&
	    !batch_has(batch, EVENT_TRACE_LOST))
		return;
	for (uint32_t i = 0; i < batch->first_result; i++) {
		type_id type = batch->type[i];

		if (type == EVENT_TRACE_LOST && loss_hits_functions(batch, i)) {
			stage_note_loss(stage, batch, i);
			pairs->generation++;
		}
		if (type != EVENT_FUNC_ENTRY && type != EVENT_FUNC_RETURN)
			continue;
		struct call_stack *stack = VECTOR_AT(
			pairs->by_slot, trace_task_info(stage->trace, batch->task_info[i])->slot);

		if (stack->generation != pairs->generation)
			stack->frames.count = 0;
		stack->generation = pairs->generation;
		if (type == EVENT_FUNC_ENTRY)
			pair_entry(pairs, batch, i, stack);
		else
			pair_return(pairs, batch, i, stack);
	}
}

static bool pair_waiting(struct stage *stage, int64_t since, int64_t until)
{
	struct function_stage *pairs = CONTAINER_OF(stage, struct function_stage, stage);

	for (size_t slot = 0; pairs->results && slot < pairs->by_slot.count; slot++) {
		const struct call_stack *stack = &pairs->by_slot.items[slot];

		for (size_t i = 0;
		     stack->generation == pairs->generation && i < stack->frames.count; i++)
			if (window_holds((struct window){ since, until },
					 stack->frames.items[i].time))
				return true;
	}
	return false;
}

static void pair_forget(struct stage *stage, uint32_t slot)
{
	struct function_stage *pairs = CONTAINER_OF(stage, struct function_stage, stage);

	if (slot < pairs->by_slot.count)
		VECTOR_FREE(pairs->by_slot.items[slot].frames);
}

static void pair_keep(struct stage *stage)
{
	struct function_stage *pairs = CONTAINER_OF(stage, struct function_stage, stage);

	for (size_t slot = 0; slot < pairs->by_slot.count; slot++) {
		const struct call_stack *stack = &pairs->by_slot.items[slot];

		if (stack->generation != pairs->generation)
			continue;
		for (size_t i = 0; i < stack->frames.count; i++) {
			trace_keep_name(stage->trace, stack->frames.items[i].function);
			trace_keep_name(stage->trace, stack->frames.items[i].caller);
			trace_keep_task_info(stage->trace, stack->frames.items[i].task_info);
		}
	}
}

static void pair_close(struct stage *stage)
{
	struct function_stage *pairs = CONTAINER_OF(stage, struct function_stage, stage);

	for (size_t slot = 0; slot < pairs->by_slot.count; slot++)
		VECTOR_FREE(pairs->by_slot.items[slot].frames);
	VECTOR_FREE(pairs->by_slot);
	free(pairs);
}

static const struct stage_ops function_stage_ops = {
	.open = pair_open,
	.run = pair_run,
	.waiting = pair_waiting,
	.forget = pair_forget,
	.keep = pair_keep,
	.close = pair_close,
};
REGISTER(stages, function_stage_ops);

size_t functions_open_in(const struct pipeline *pipeline, uint32_t slot)
{
	struct stage *stage = pipeline_stage(pipeline, &function_stage_ops);

	if (!stage)
		return 0;
	const struct function_stage *pairs = CONTAINER_OF(stage, struct function_stage, stage);

	if (slot >= pairs->by_slot.count ||
	    pairs->by_slot.items[slot].generation != pairs->generation)
		return 0;
	return pairs->by_slot.items[slot].frames.count;
}

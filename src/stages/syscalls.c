/* Pairs each system call's entry with its return, giving `syscalls`. */
#include "stages/syscalls.h"

struct syscall_stage {
	struct stage stage;
	VECTOR(struct open_call) by_slot;
	uint32_t generation;                /* moves on at each loss */
	VECTOR(struct open_call) at_switch; /* by the row of a sched.switch in the last batch */
	bool results, entry_times;
};

static struct stage *pair_open(struct trace *trace, bool owners)
{
	const struct event_type *result = trace_type(trace, RESULT_SYSCALLS);
	bool entry_times =
		trace_type(trace, EVENT_SYSCALL_RETURN)->wanted_fields & BIT(SYSCALL_ENTRY_TIME);

	if (!result->wanted && !entry_times)
		return NULL;
	struct syscall_stage *pairs = NEW(struct syscall_stage);

	pairs->generation = 1;
	pairs->results = result->wanted;
	pairs->entry_times = entry_times;
	if (entry_times)
		trace->look_back |= BIT(FOLLOW_CALLS);
	trace->look_ahead |= BIT(FOLLOW_CALLS);
	trace_want(trace, EVENT_SYSCALL_ENTRY, BIT(SYSCALL_NAME));
	trace_want(trace, EVENT_SYSCALL_RETURN, BIT(SYSCALL_NAME));
	if (result->wanted_fields & BIT(SYSCALLS_RET))
		trace_want(trace, EVENT_SYSCALL_RETURN, BIT(SYSCALL_RET));
	return &pairs->stage;
}

/* An exec may change the table of calls, and a signal's return wipes the call's number. */
static bool returns_under_another_name(const struct trace *trace, string_id entry)
{
	const char *name = trace_string(trace, entry)->text;

	return strstr(name, "execve") || strstr(name, "sigreturn");
}

/* Columns that the loop reads or fills. A copy by value stays in registers across its stores. */
struct columns {
	uint64_t *present, *name, *ret, *extra;
};

static struct columns columns_of(struct batch *batch, type_id type, uint32_t more, unsigned ret,
				 unsigned extra)
{
	struct rows *rows = batch_reserve_rows(batch, type, more);

	return (struct columns){ rows->present, rows->columns[SYSCALL_NAME], rows->columns[ret],
				 rows->columns[extra] };
}

static inline string_id name_at(struct columns columns, uint32_t row)
{
	return columns.present[row] & BIT(SYSCALL_NAME) ? (string_id)columns.name[row]
							: STRING_EMPTY;
}

static void pair_run(struct stage *stage, struct batch *batch)
{
	struct syscall_stage *pairs = CONTAINER_OF(stage, struct syscall_stage, stage);
	uint32_t most = batch_reserve_rows(batch, EVENT_SYSCALL_RETURN, 0)->count;
	struct columns entries = columns_of(batch, EVENT_SYSCALL_ENTRY, 0, 0, 0);
	struct columns returns =
		columns_of(batch, EVENT_SYSCALL_RETURN, 0, SYSCALL_RET, SYSCALL_ENTRY_TIME);
	struct columns calls =
		columns_of(batch, RESULT_SYSCALLS, most, SYSCALLS_RET, SYSCALLS_DURATION);

	batch_reserve(batch, most);
	(void)VECTOR_AT(pairs->by_slot, stage->trace->slots.count);
	(void)VECTOR_AT(pairs->at_switch, batch_reserve_rows(batch, EVENT_SCHED_SWITCH, 0)->count);
	const struct batch in = *batch;
	const struct syscall_stage state = *pairs;
	const struct task_info *task_infos = stage->trace->task_infos.items;
	/* The running task's call is kept here, and put back when another task takes over. */
	struct open_call *home = state.by_slot.items, call = *home;
	task_info_id running = TASK_INFO_NONE;
	uint32_t generation = pairs->generation, found = 0;

	for (uint32_t i = 0; i < in.first_result; i++) {
		uint32_t row = in.row[i];

		if (in.task_info[i] != running) {
			running = in.task_info[i];
			*home = call;
			home = &state.by_slot.items[task_infos[running].slot];
			call = *home;
		}
		if (in.type[i] == EVENT_SYSCALL_ENTRY && running != TASK_INFO_NONE)
			call = (struct open_call){ in.time[i], name_at(entries, row), running,
						   generation, in.cpu[i] };
		else if (UNLIKELY(in.type[i] == EVENT_TRACE_LOST))
			generation += loss_hits_builtins(batch, i);
		else if (in.type[i] == EVENT_SCHED_SWITCH)
			state.at_switch.items[row] =
				call.generation == generation ? call : (struct open_call){ 0 };
		if (in.type[i] != EVENT_SYSCALL_RETURN || call.generation != generation)
			continue;
		call.generation = 0;
		if (UNLIKELY(name_at(returns, row) != call.name) && name_at(returns, row) &&
		    !returns_under_another_name(in.trace, call.name))
			continue;
		if (state.entry_times) {
			returns.extra[row] = (uint64_t)call.time;
			returns.present[row] |= BIT(SYSCALL_ENTRY_TIME);
		}
		bool has_ret = returns.present[row] & BIT(SYSCALL_RET);
		uint32_t result = in.count + found;

		calls.ret[found] = has_ret ? returns.ret[row] : 0;
		calls.extra[found] = (uint64_t)MAX(wrapping_sub(in.time[i], call.time), 0);
		calls.name[found] = call.name;
		calls.present[found] = BIT(SYSCALLS_NAME) | BIT(SYSCALLS_DURATION) |
				       (has_ret ? BIT(SYSCALLS_RET) : 0);
		in.time[result] = call.time;
		in.type[result] = RESULT_SYSCALLS;
		in.cpu[result] = call.cpu;
		in.task_info[result] = call.task_info;
		in.ended_by[result] = i;
		in.row[result] = found;
		found += state.results;
	}
	*home = call;
	pairs->generation = generation;
	batch->count += found;
	batch_rows(batch, RESULT_SYSCALLS)->count = found;
}

static bool pair_waiting(struct stage *stage, int64_t since, int64_t until)
{
	struct syscall_stage *pairs = CONTAINER_OF(stage, struct syscall_stage, stage);

	for (size_t i = 0; pairs->results && i < pairs->by_slot.count; i++) {
		const struct open_call *call = &pairs->by_slot.items[i];

		/* exit and exit_group never return. */
		if (call->generation == pairs->generation && call->time >= since &&
		    call->time < until &&
		    strncmp(trace_string(stage->trace, call->name)->text, "exit", 4) != 0)
			return true;
	}
	return false;
}

static void pair_forget(struct stage *stage, uint32_t slot)
{
	struct syscall_stage *pairs = CONTAINER_OF(stage, struct syscall_stage, stage);

	VECTOR_AT(pairs->by_slot, slot)->generation = 0;
}

static void pair_keep(struct stage *stage)
{
	struct syscall_stage *pairs = CONTAINER_OF(stage, struct syscall_stage, stage);

	for (size_t slot = 0; slot < pairs->by_slot.count; slot++) {
		const struct open_call *call = &pairs->by_slot.items[slot];

		if (call->generation != pairs->generation)
			continue;
		trace_keep_name(stage->trace, call->name);
		trace_keep_task_info(stage->trace, call->task_info);
	}
}

static void pair_close(struct stage *stage)
{
	struct syscall_stage *pairs = CONTAINER_OF(stage, struct syscall_stage, stage);

	VECTOR_FREE(pairs->by_slot);
	VECTOR_FREE(pairs->at_switch);
	free(pairs);
}

static const struct stage_ops syscall_stage_ops = {
	.open = pair_open,
	.run = pair_run,
	.waiting = pair_waiting,
	.forget = pair_forget,
	.keep = pair_keep,
	.close = pair_close,
};
REGISTER(stages, syscall_stage_ops);

struct syscall_stage *syscall_stage_of(const struct pipeline *pipeline)
{
	struct stage *stage = pipeline_stage(pipeline, &syscall_stage_ops);

	return stage ? CONTAINER_OF(stage, struct syscall_stage, stage) : NULL;
}

const struct open_call *syscall_open_in(const struct syscall_stage *pairs, uint32_t slot)
{
	if (slot >= pairs->by_slot.count)
		return NULL;
	const struct open_call *call = &pairs->by_slot.items[slot];

	return call->generation == pairs->generation ? call : NULL;
}

const struct open_call *syscall_at_switch(const struct syscall_stage *pairs,
					  const struct batch *batch, uint32_t event)
{
	const struct open_call *call = &pairs->at_switch.items[batch->row[event]];

	return call->generation ? call : NULL;
}

/* Pairs each system call's entry with its return, giving `syscalls`. */
#include "analysis/stage.h"

/* A task is in at most one call. */
struct open_call {
	int64_t time;
	string_id name;
	actor_id actor;
	uint32_t era; /* open if it is the stage's */
	uint16_t cpu;
};

struct syscall_stage {
	struct stage stage;
	VECTOR(struct open_call) by_slot;
	uint32_t era; /* moves on at each loss */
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

	pairs->era = 1;
	pairs->results = result->wanted;
	pairs->entry_times = entry_times;
	trace->reach_back |= entry_times;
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

static void pair_return(struct syscall_stage *pairs, struct batch *batch, uint32_t event,
			struct open_call *call, struct row row)
{
	string_id name = (string_id)row_get(row, SYSCALL_NAME);

	call->era = 0;
	if (UNLIKELY(name != call->name) && name &&
	    !returns_under_another_name(batch->trace, call->name))
		return;
	if (pairs->entry_times)
		row_set(row, SYSCALL_ENTRY_TIME, (uint64_t)call->time);
	if (!pairs->results)
		return;
	uint64_t duration = (uint64_t)MAX(wrapping_sub(batch->time[event], call->time), 0);
	struct row result =
		batch_add_result(batch, RESULT_SYSCALLS, call->time, call->cpu, call->actor, event);

	row_set(result, SYSCALLS_NAME, call->name);
	row_set(result, SYSCALLS_DURATION, duration);
	if (row_has(row, SYSCALL_RET))
		row_set(result, SYSCALLS_RET, row_value(row, SYSCALL_RET));
}

static void pair_run(struct stage *stage, struct batch *batch)
{
	struct syscall_stage *pairs = CONTAINER_OF(stage, struct syscall_stage, stage);
	const struct actor *actors = stage->trace->actors.items;
	struct rows *entries = batch_rows(batch, EVENT_SYSCALL_ENTRY);
	struct rows *returns = batch_rows(batch, EVENT_SYSCALL_RETURN);

	(void)VECTOR_AT(pairs->by_slot, stage->trace->slots.count);
	for (uint32_t i = 0, count = batch->first_result; i < count; i++) {
		actor_id actor = batch->actor[i];
		struct open_call *call = &pairs->by_slot.items[actors[actor].slot];

		if (batch->type[i] == EVENT_SYSCALL_ENTRY && actor != ACTOR_NONE) {
			uint64_t name =
				row_get((struct row){ entries, batch->row[i] }, SYSCALL_NAME);

			*call = (struct open_call){ batch->time[i], (string_id)name, actor,
						    pairs->era, batch->cpu[i] };
		} else if (batch->type[i] == EVENT_SYSCALL_RETURN && call->era == pairs->era) {
			pair_return(pairs, batch, i, call, (struct row){ returns, batch->row[i] });
		} else if (batch->type[i] == EVENT_TRACE_LOST && loss_hits_builtins(batch, i)) {
			pairs->era++;
		}
	}
}

static bool pair_waiting(struct stage *stage, int64_t since, int64_t until)
{
	struct syscall_stage *pairs = CONTAINER_OF(stage, struct syscall_stage, stage);

	for (size_t i = 0; pairs->results && i < pairs->by_slot.count; i++) {
		const struct open_call *call = &pairs->by_slot.items[i];

		/* exit and exit_group never return. */
		if (call->era == pairs->era && call->time >= since && call->time < until &&
		    strncmp(trace_string(stage->trace, call->name)->text, "exit", 4) != 0)
			return true;
	}
	return false;
}

static void pair_close(struct stage *stage)
{
	struct syscall_stage *pairs = CONTAINER_OF(stage, struct syscall_stage, stage);

	VECTOR_FREE(pairs->by_slot);
	free(pairs);
}

static const struct stage_ops syscall_stage_ops = {
	.open = pair_open,
	.run = pair_run,
	.waiting = pair_waiting,
	.close = pair_close,
};
REGISTER(stages, syscall_stage_ops);

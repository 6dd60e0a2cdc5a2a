/* A thread's count of switches shows whether it has run. */
#include "capture/bpf/last_stacks.h"

#include "base/units.h"
#include "capture/blocked_stacks.h"
#include "capture/process_facts.h"
#include "event/stack.h"

/* Reading a whole system's debug information would hold up the end for too long. */
#define THREADS_MAX 1024
#define READING_MAX_NS (5 * NS_PER_S)

void last_stacks_expect(struct last_stacks *stacks, int32_t tid, pid_t local_pid, pid_t local_tid)
{
	if (!local_tid || stacks->all.count == THREADS_MAX)
		return;
	*VECTOR_ADD(stacks->all) =
		(struct last_stack){ tid, local_pid, local_tid, process_switch_count(local_tid) };
	stacks->since = monotonic_ns();
}

void last_stacks_read(struct last_stacks *stacks, struct trace *trace)
{
	int64_t deadline = monotonic_ns() + READING_MAX_NS;
	struct error ignored;
	AUTO(blocked_stacks_close)
	struct blocked_stacks *reader =
		stacks->all.count ? blocked_stacks_open(trace, &ignored) : NULL;

	for (size_t i = 0; reader && i < stacks->all.count && monotonic_ns() < deadline; i++) {
		struct last_stack *thread = &stacks->all.items[i];
		string_id stack = blocked_stack(reader, thread->local_pid, thread->local_tid);

		if (thread->switches && thread->switches == process_switch_count(thread->local_tid))
			thread->stack = stack;
	}
}

void last_stacks_fill(const struct last_stacks *stacks, struct batch *batch)
{
	int field = type_field(trace_type(batch->trace, EVENT_WAIT_STATE), USER_STACK_FIELD);

	for (uint32_t event = 0; stacks->all.count && field >= 0 && event < batch->count; event++) {
		if (batch->type[event] != EVENT_WAIT_STATE || batch->time[event] < stacks->since)
			continue;
		int32_t tid = trace_task_info(batch->trace, batch->task_info[event])->tid;

		for (size_t i = 0; i < stacks->all.count; i++)
			if (stacks->all.items[i].tid == tid && stacks->all.items[i].stack)
				row_set(batch_row(batch, event), (unsigned)field,
					stacks->all.items[i].stack);
	}
}

void last_stacks_keep(const struct last_stacks *stacks, struct trace *trace)
{
	for (size_t i = 0; i < stacks->all.count; i++)
		trace_keep_name(trace, stacks->all.items[i].stack);
}

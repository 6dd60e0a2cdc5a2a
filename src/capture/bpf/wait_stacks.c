/* Keeps the stacks of the waits that have not been delivered yet. */
#include "capture/bpf/wait_stacks.h"

#include "base/units.h"

/* A thread that is woken but gets no CPU for this long has no stack for its wait. */
#define DELAY_MAX_NS NS_PER_S
/* The two records come from one run of a program. */
#define LEAD_MAX_NS NS_PER_MS

void wait_stacks_free(struct wait_stacks *stacks)
{
	VECTOR_FREE(stacks->all);
}

void wait_stacks_keep(const struct wait_stacks *stacks)
{
	for (size_t i = 0; i < stacks->all.count; i++)
		trace_keep_name(stacks->unwinder->trace, stacks->all.items[i].bare);
}

void wait_stacks_expect(struct wait_stacks *stacks, uint32_t tid, int64_t time)
{
	*VECTOR_ADD(stacks->all) = (struct awaited_stack){ time, tid };
}

void wait_stacks_take(struct wait_stacks *stacks, uint32_t tid, string_id bare)
{
	for (size_t i = stacks->all.count; i--;) {
		struct awaited_stack *awaited = &stacks->all.items[i];

		if (awaited->tid != tid)
			continue;
		if (!awaited->has_come)
			*awaited = (struct awaited_stack){ awaited->time, tid, true, bare,
							   namer_ticket(stacks->unwinder->namer) };
		return;
	}
}

int64_t wait_stacks_whole_before(const struct wait_stacks *stacks, int64_t limit)
{
	for (size_t i = 0; i < stacks->all.count && limit != TIME_MAX; i++) {
		const struct awaited_stack *awaited = &stacks->all.items[i];

		if (awaited->has_come ? !namer_has_served(stacks->unwinder->namer, awaited->ticket)
				      : limit - awaited->time < DELAY_MAX_NS)
			return awaited->time;
	}
	return TIME_MAX;
}

static size_t first_from(const struct wait_stacks *stacks, size_t first, int64_t time)
{
	while (first < stacks->all.count &&
	       stacks->all.items[first].time < saturating_add(time, -LEAD_MAX_NS))
		first++;
	return first;
}

static string_id bare_stack_at(const struct wait_stacks *stacks, size_t first, uint32_t tid,
			       int64_t time)
{
	string_id bare = STRING_EMPTY;

	for (size_t i = first; i < stacks->all.count && stacks->all.items[i].time <= time; i++)
		if (stacks->all.items[i].tid == tid)
			bare = stacks->all.items[i].bare;
	return bare;
}

void wait_stacks_fill(struct wait_stacks *stacks, struct batch *batch, int64_t limit)
{
	size_t first = 0;

	for (uint32_t i = 0; i < batch->count && first < stacks->all.count; i++) {
		if (batch->type[i] != EVENT_WAIT_STATE)
			continue;
		int32_t tid = trace_task_info(batch->trace, batch->task_info[i])->tid;

		first = first_from(stacks, first, batch->time[i]);
		string_id bare = bare_stack_at(stacks, first, (uint32_t)tid, batch->time[i]);

		if (bare)
			row_set(batch_row(batch, i), stacks->field,
				unwinder_name(stacks->unwinder, bare));
	}
	first = first_from(stacks, first, limit);
	stacks->all.count -= first;
	if (first)
		memmove(stacks->all.items, stacks->all.items + first,
			stacks->all.count * sizeof(*stacks->all.items));
}

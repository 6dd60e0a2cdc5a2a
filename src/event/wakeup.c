/* Keeps the wake-ups that have begun, and writes their fields. */
#include "event/wakeup.h"

void wakings_add(struct wakings *wakings, const struct waking *waking)
{
	if (!wakings->slots)
		wakings->slots = NEW_ARRAY(struct waking, WAKING_SLOTS);
	wakings->slots[(uint32_t)waking->target_tid % WAKING_SLOTS] = *waking;
}

const struct waking *wakings_take(struct wakings *wakings, int32_t target_tid)
{
	if (!wakings->slots || !target_tid)
		return NULL;
	struct waking *waking = &wakings->slots[(uint32_t)target_tid % WAKING_SLOTS];

	if (waking->target_tid != target_tid)
		return NULL;
	waking->target_tid = 0;
	return waking;
}

void wakings_keep(const struct wakings *wakings, struct trace *trace)
{
	for (size_t i = 0; wakings->slots && i < WAKING_SLOTS; i++) {
		const struct waking *waking = &wakings->slots[i];

		if (!waking->target_tid)
			continue;
		trace_keep_task_info(trace, waking->waker.task);
		trace_keep_task_info(trace, waking->queuer.task);
		trace_keep_name(trace, waking->stack);
	}
}

void wakings_free(struct wakings *wakings)
{
	free(TAKE(wakings->slots));
}

void row_set_context(struct trace *trace, struct row row, unsigned field, enum wake_context context)
{
	if (context != CONTEXT_UNKNOWN)
		row_set(row, field, trace_name(trace, wake_context_name(context)));
}

void row_set_waker(const struct trace *trace, struct row row, unsigned first, task_info_id waker)
{
	const struct task_info *task = trace_task_info(trace, waker);

	if (waker == TASK_INFO_NONE)
		return;
	row_set(row, first, task->task);
	row_set(row, first + 1, (uint64_t)task->tid);
	if (task->comm != STRING_EMPTY)
		row_set(row, first + 2, task->comm);
}

void wakeup_set_cause(struct trace *trace, struct row row, const struct waking *waking,
		      int64_t time)
{
	uint32_t device = waking->waker.device ? waking->waker.device : waking->queuer.device;

	row_set_context(trace, row, WAKEUP_CONTEXT, waking->waker.context);
	row_set_waker(trace, row, WAKEUP_WAKER_TASK, waking->waker.task);
	row_set(row, WAKEUP_DELAY, (uint64_t)MAX(wrapping_sub(time, waking->time), 0));
	if (waking->stack != STRING_EMPTY)
		row_set(row, WAKEUP_STACK, waking->stack);
	if (device)
		row_set(row, WAKEUP_DEVICE, device);
	if (waking->queuer.context == CONTEXT_UNKNOWN)
		return;
	row_set_context(trace, row, WAKEUP_QUEUER_CONTEXT, waking->queuer.context);
	row_set(row, WAKEUP_QUEUED, (uint64_t)wrapping_sub(time, waking->queued_at));
	if (waking->queuer.task != TASK_INFO_NONE)
		row_set(row, WAKEUP_QUEUER_TID,
			(uint64_t)trace_task_info(trace, waking->queuer.task)->tid);
}

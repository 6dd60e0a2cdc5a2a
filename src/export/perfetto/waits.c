/* Draws the stretches in which a thread was blocked or throttled. Perfetto has the runnable ones.
 */
#include "export/perfetto/waits.h"

static track_id track_for(struct wait_tracks *waits, const struct batch *batch, uint32_t result)
{
	const struct task_info *task = trace_task_info(batch->trace, batch->task_info[result]);
	uint64_t *track = map_at(&waits->by_task, task->task, 0);

	if (!*track) {
		AUTO(free) char *name = memory_format("Waits of %d", task->tid);

		*track =
			track_add(waits->packets,
				  threads_process_track(waits->threads, batch, result), name, NULL);
	}
	return *track;
}

static void draw_waking(struct wait_tracks *waits, track_id waker, int64_t time, int32_t sleeper,
			uint64_t arrow)
{
	struct packets *packets = waits->packets;

	event_open(packets, PB_INSTANT, waker, time, trace_name(packets->trace, "wakes"));
	event_field(packets, EVENT_SCHED_WAKEUP, WAKEUP_TARGET_TID, (uint64_t)sleeper);
	event_arrow_to(packets, arrow);
	event_close(packets);
}

void wait_tracks_add(struct wait_tracks *waits, const struct batch *batch, uint32_t result)
{
	struct packets *packets = waits->packets;
	struct row row = batch_row(batch, result);
	string_id state = (string_id)row_get(row, WAITS_STATE),
		  kind = (string_id)row_get(row, WAITS_WAIT);
	int64_t begin = batch->time[result];
	int64_t end = saturating_add(begin, (int64_t)row_get(row, WAITS_DURATION));

	if (end <= begin || !strcmp(trace_string(batch->trace, state)->text, "runnable"))
		return;
	track_id track = track_for(waits, batch, result);
	track_id waker = threads_task_track(waits->threads, row_get(row, WAITS_WAKER_TASK), end);
	uint64_t arrow = waker ? threads_new_arrow(waits->threads) : 0;

	event_open(packets, PB_SLICE_BEGIN, track, begin, kind ? kind : state);
	event_fields(packets, batch, result, BIT(WAITS_DURATION) | BIT(WAITS_WAKER_TASK));
	if (arrow)
		event_arrow_from(packets, arrow);
	event_close(packets);
	slice_end(packets, track, end);
	if (arrow)
		draw_waking(waits, waker, end,
			    trace_task_info(batch->trace, batch->task_info[result])->tid, arrow);
}

void wait_tracks_free(struct wait_tracks *waits)
{
	map_free(&waits->by_task);
}

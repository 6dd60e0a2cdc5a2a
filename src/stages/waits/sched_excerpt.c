/* The copy is made to look like a recording whose scope was the selected threads. */
#include "stages/waits/sched_excerpt.h"

#include "stages/waits/sleeps.h"

struct sched_excerpt {
	struct trace *trace;
	struct span_reader spans;
	bool by_task;
	struct map followed; /* by tid */
};

struct sched_excerpt *sched_excerpt_create(struct trace *trace, struct pipeline *pipeline,
					   bool by_task)
{
	struct sched_excerpt *excerpt = NEW(struct sched_excerpt);

	*excerpt = (struct sched_excerpt){ trace, { pipeline }, by_task };
	/* That stage reads on until the spans that began in the window have come. */
	if (trace_fact(trace, FACT_SHORT_WAITS))
		spans_want_states(trace);
	return excerpt;
}

void sched_excerpt_destroy(struct sched_excerpt *excerpt)
{
	span_reader_free(&excerpt->spans);
	map_free(&excerpt->followed);
	free(excerpt);
}

static bool takes_late_span(struct sched_excerpt *excerpt, const struct batch *batch,
			    uint32_t event, int64_t until)
{
	const struct span span = { .start =
					   (int64_t)row_get(batch_row(batch, event), STRETCH_SINCE),
				   .end = batch->time[event],
				   .who = batch->task_info[event],
				   .in_scope = true };

	if (span.end < until || span.start >= until ||
	    !*spans_select(&excerpt->spans, excerpt->trace, &span, 1))
		return false;
	batch->time[event] = until;
	return true;
}

static void follow(struct sched_excerpt *excerpt, uint64_t tid)
{
	if ((int32_t)tid > 0)
		map_at(&excerpt->followed, (uint32_t)tid, 0);
}

static bool is_followed(const struct sched_excerpt *excerpt, struct row row, unsigned tid_field)
{
	return map_find(&excerpt->followed, (uint32_t)row_get(row, tid_field), 0);
}

/* A thread that is no longer selected, as after an exec, is followed to this switch. */
static bool takes_switch(struct sched_excerpt *excerpt, struct row row, bool selected)
{
	uint32_t tid = (uint32_t)row_get(row, SWITCH_PREV_TID);
	bool was_followed = map_remove(&excerpt->followed, tid, 0);
	bool is_traced = was_followed || row_has(row, SWITCH_IN_SCOPE) ||
			 !traces_only_members(excerpt->trace);

	row_unset(row, SWITCH_IN_SCOPE);
	if (selected && is_traced && tid) {
		row_set(row, SWITCH_IN_SCOPE, true);
		if (!letter_is_dead(letter_in(excerpt->trace, row, SWITCH_PREV_STATE)))
			follow(excerpt, tid);
	}
	return was_followed || is_followed(excerpt, row, SWITCH_NEXT_TID);
}

/* A new thread may wait for a CPU before it has an event of its own. */
static void follow_selected(struct sched_excerpt *excerpt, const struct batch *batch,
			    uint32_t event)
{
	type_id type = batch->type[event];
	struct row row = batch_row(batch, event);

	if (type == EVENT_PROCESS_FORK)
		follow(excerpt, row_get(row, FORK_CHILD));
	if (type == EVENT_WAIT_STATE)
		row_set(row, SLEEPER_IN_SCOPE, true);
	if (type_is_process(type) || type == EVENT_WAIT_STATE || type == EVENT_SYSCALL_ENTRY)
		follow(excerpt,
		       (uint64_t)trace_task_info(batch->trace, batch->task_info[event])->tid);
}

bool sched_excerpt_takes(struct sched_excerpt *excerpt, const struct batch *batch, uint32_t event,
			 bool selected)
{
	struct window window = selector_window(pipeline_selector(excerpt->spans.pipeline));
	type_id type = batch->type[event];

	if (!pipeline_delivers(excerpt->spans.pipeline, type))
		return false;
	if (type == EVENT_TRACE_SPAN || type == EVENT_TRACE_SUMMED)
		return takes_late_span(excerpt, batch, event, window.until);
	if (!excerpt->by_task || !window_holds(window, batch->time[event]))
		return false;
	if (type == EVENT_SCHED_SWITCH)
		return takes_switch(excerpt, batch_row(batch, event), selected);
	if (type == EVENT_SCHED_WAKEUP)
		return is_followed(excerpt, batch_row(batch, event), WAKEUP_TARGET_TID);
	if (selected)
		follow_selected(excerpt, batch, event);
	return false;
}

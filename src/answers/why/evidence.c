/* Hands each batch to the histories that it concerns. */
#include "answers/why/evidence.h"

#include "event/wakeup.h"

#define STEPS_FOR_ANY_TRACE 20000000
#define STEPS_FOR_EACH_SPAN 16

void evidence_want(struct pipeline *pipeline, struct trace *trace)
{
	pipeline_keep_all(pipeline);
	pipeline_want_loss(pipeline);
	spans_want_repeats(trace);
	disk_history_want(trace);
	if (!trace_fact(trace, FACT_WAITS))
		call_evidence_want(trace);
}

void evidence_init(struct evidence *evidence, struct trace *trace)
{
	*evidence = (struct evidence){ .disks = disk_history_create(trace) };
	sched_history_init(&evidence->history, trace);
}

void evidence_free(struct evidence *evidence)
{
	sched_history_free(&evidence->history);
	disk_history_destroy(evidence->disks);
	call_evidence_free(&evidence->calls);
}

static void note_exit(struct sched_history *history, const struct batch *batch, uint32_t event)
{
	struct thread_history *thread = history_thread(history, batch->task_info[event]);

	thread->exit_time = batch->time[event];
	thread->killed = row_has(batch_row(batch, event), EXIT_SIGNAL);
}

void evidence_add_batch(struct evidence *evidence, const struct batch *batch)
{
	struct sched_history *history = &evidence->history;

	disk_history_add(evidence->disks, batch, history->window);
	if (!trace_fact(batch->trace, FACT_WAITS))
		call_evidence_add(&evidence->calls, history, batch);
	if (!batch_has(batch, EVENT_TRACE_LOST) && !batch_has(batch, EVENT_PROCESS_EXIT) &&
	    !batch_has(batch, EVENT_PROCESS_SNAPSHOT))
		return;
	for (uint32_t i = 0; i < batch->first_result; i++) {
		if (batch->type[i] == EVENT_PROCESS_EXIT)
			note_exit(history, batch, i);
		else if (batch->type[i] == EVENT_PROCESS_SNAPSHOT)
			history_thread(history, batch->task_info[i])->parent_pid =
				(int32_t)row_get(batch_row(batch, i), SNAPSHOT_PPID);
		else if (batch->type[i] == EVENT_TRACE_LOST && loss_hits_tasks(batch, i))
			history_add_loss(history, lost_since(batch, i), batch->time[i]);
	}
}

void evidence_add_spans(struct evidence *evidence, const struct span *spans, size_t count)
{
	for (size_t i = 0; i < count; i++)
		history_add_span(&evidence->history, &spans[i]);
}

void evidence_finish(struct evidence *evidence)
{
	const struct trace *trace = evidence->history.trace;
	const char *engine = trace_fact(trace, "engine"), *scope = trace_fact(trace, FACT_SCOPE);

	sched_history_finish(&evidence->history);
	disk_history_finish(evidence->disks);
	evidence->names_interrupts = engine && !strcmp(engine, "bpf");
	evidence->sees_every_switch = scope && !traces_only_members(trace);
	evidence->steps_left =
		STEPS_FOR_ANY_TRACE + STEPS_FOR_EACH_SPAN * (evidence->history.span_count +
							     disk_history_count(evidence->disks));
}

void evidence_keep(struct evidence *evidence)
{
	sched_history_keep(&evidence->history);
	disk_history_keep(evidence->disks);
	VECTOR_FREE(evidence->calls.wakes_by_name);
}

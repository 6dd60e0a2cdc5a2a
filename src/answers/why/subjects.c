/* Threads are ranked by their time, in which waiting for something to do counts for little. */
#include "answers/why/subjects.h"

#include "event/wakeup.h"
#include "stages/syscalls.h"

#define CALL_FIELDS (BIT(SYSCALLS_NAME) | BIT(SYSCALLS_DURATION))
#define OBJECT_FIELDS (BIT(SYSCALLS_PATH) | BIT(SYSCALLS_PEER) | BIT(SYSCALLS_BEGAN_EARLIER))
/* Another task may be what a thread in poll() was held up by. Its own time-out is not. */
#define IDLE_FOR_A_TASK_DIVISOR 4
#define IDLE_DIVISOR 1000

/* The slowest calls so far, with as many again that may have been overtaken. */
struct ranking {
	struct subjects calls;
	int64_t bar;
};

struct subject_chooser {
	struct pipeline *pipeline;
	struct sched_history *history;
	struct subject_rule rule;
	bool by_call;
	struct ranking slowest, slowest_busy;
	struct batch *described;
	/* Where spans are stored, they come after the calls, which then wait here until the end. */
	bool ranks_late;
	struct subjects unranked;
	struct subjects threads; /* by the number of each; without `who` unless it is selected */
	struct subject command;  /* without `who` until its exec */
};

struct subject_chooser *subject_chooser_create(struct pipeline *pipeline,
					       struct sched_history *history,
					       struct subject_rule rule)
{
	struct subject_chooser *chooser = NEW(struct subject_chooser);
	struct trace *trace = history->trace;

	*chooser = (struct subject_chooser){ pipeline, history, rule };
	chooser->by_call = rule.slowest || selector_fields(pipeline_selector(pipeline),
							   trace_type(trace, RESULT_SYSCALLS));
	chooser->described = batch_create(trace);
	chooser->ranks_late = trace_fact(trace, FACT_SHORT_WAITS);
	if (chooser->by_call) {
		pipeline_want(pipeline, RESULT_SYSCALLS, CALL_FIELDS);
		pipeline_want(pipeline, RESULT_UNFINISHED, CALL_FIELDS | OBJECT_FIELDS);
		call_details_want(trace, OBJECT_FIELDS);
	} else if (!trace_fact(trace, FACT_WAITS)) {
		pipeline_want(pipeline, RESULT_SYSCALLS, CALL_FIELDS);
		pipeline_want(pipeline, RESULT_UNFINISHED, CALL_FIELDS);
	}
	return chooser;
}

void subject_chooser_destroy(struct subject_chooser *chooser)
{
	VECTOR_FREE(chooser->slowest.calls.all);
	VECTOR_FREE(chooser->slowest_busy.calls.all);
	VECTOR_FREE(chooser->threads.all);
	VECTOR_FREE(chooser->unranked.all);
	batch_destroy(chooser->described);
	free(chooser);
}

bool subjects_are_calls(const struct subject_chooser *chooser)
{
	return chooser->by_call;
}

static int heaviest_first(const void *a, const void *b)
{
	const struct subject *left = a, *right = b;

	if (left->weight != right->weight)
		return COMPARE(right->weight, left->weight);
	if (left->window.since != right->window.since)
		return COMPARE(left->window.since, right->window.since);
	return COMPARE(left->who, right->who);
}

static void cut_ranking(struct ranking *ranking, size_t most)
{
	VECTOR_SORT(ranking->calls.all, heaviest_first);
	if (!most || ranking->calls.all.count < most)
		return;
	ranking->calls.all.count = most;
	ranking->bar = ranking->calls.all.items[most - 1].weight;
}

static void rank(struct ranking *ranking, const struct subject *call, size_t most)
{
	*VECTOR_ADD(ranking->calls.all) = *call;
	if (most && ranking->calls.all.count / 2 >= most)
		cut_ranking(ranking, most);
}

struct subject subject_of_call(const struct batch *batch, uint32_t result)
{
	struct row row = batch_row(batch, result);
	int64_t start = batch->time[result], duration = (int64_t)row_get(row, SYSCALLS_DURATION);

	return (struct subject){
		.kind = SUBJECT_CALL,
		.who = batch->task_info[result],
		.window = { start, saturating_add(start, duration) },
		.syscall = (string_id)row_get(row, SYSCALLS_NAME),
		.object = (string_id)row_get(row, row_has(row, SYSCALLS_PEER) ? SYSCALLS_PEER
									      : SYSCALLS_PATH),
		.unfinished = batch->type[result] == RESULT_UNFINISHED,
		.began_earlier = row_get(row, SYSCALLS_BEGAN_EARLIER),
		.weight = duration,
	};
}

/* A futex may be a lock or a condition, so it goes by the wait at its start or its middle. */
static bool was_idle(struct sched_history *history, const struct subject *call)
{
	struct thread_history *thread = history_thread(history, call->who);
	struct timeline *timeline = history->has_switches ? &thread->spans : &thread->calls;
	struct stretch early = timeline_at(timeline, call->window.since + call->weight / 8);
	struct stretch middle = timeline_at(timeline, call->window.since + call->weight / 2);

	return (history_activity(history, early.label)->traits |
		history_activity(history, middle.label)->traits) &
	       WAIT_IDLE;
}

/* Sets `idle` on the way. */
static bool may_rank(struct subject_chooser *chooser, struct subject *call)
{
	if (call->weight <= chooser->slowest_busy.bar)
		return false;
	call->idle = was_idle(chooser->history, call);
	return !call->idle || (!chooser->rule.busy && call->weight > chooser->slowest.bar);
}

static void rank_call(struct subject_chooser *chooser, const struct subject *call)
{
	rank(&chooser->slowest, call, chooser->rule.slowest);
	if (chooser->rule.slowest && !call->idle)
		rank(&chooser->slowest_busy, call, chooser->rule.slowest);
}

static void add_call(struct subject_chooser *chooser, const struct batch *batch, uint32_t result)
{
	struct subject call = subject_of_call(batch, result);

	if (!chooser->ranks_late && !may_rank(chooser, &call))
		return;
	if (!call.unfinished) {
		batch_clear(chooser->described);
		syscall_add_returned(syscall_stage_of(chooser->pipeline), batch, result,
				     chooser->described);
		call.object = subject_of_call(chooser->described, 0).object;
		call.began_earlier = subject_of_call(chooser->described, 0).began_earlier;
	}
	if (chooser->ranks_late)
		*VECTOR_ADD(chooser->unranked.all) = call;
	else
		rank_call(chooser, &call);
}

/* A thread's time within the window, as it is added up. */
struct thread_share {
	struct window window;
	int64_t weight;
};

#define NO_SHARE ((struct thread_share){ { TIME_MAX, TIME_MIN } })

static inline void add_to_share(struct thread_share *share, struct window allowed,
				struct window window, int64_t divisor)
{
	window = (struct window){ MAX(window.since, allowed.since),
				  MIN(window.until, allowed.until) };
	share->window.since = MIN(share->window.since, window.since);
	share->window.until = MAX(share->window.until, window.until);
	share->weight =
		saturating_add(share->weight, wrapping_sub(window.until, window.since) / divisor);
}

static void add_to_thread(struct subject_chooser *chooser, task_info_id who,
			  struct thread_share share)
{
	struct subject *thread =
		VECTOR_AT(chooser->threads.all, history_thread(chooser->history, who)->number);

	if (thread->who == TASK_INFO_NONE)
		thread->window = share.window;
	thread->who = who;
	thread->window.since = MIN(thread->window.since, share.window.since);
	thread->window.until = MAX(thread->window.until, share.window.until);
	thread->weight = saturating_add(thread->weight, share.weight);
}

static inline bool is_selected_call(const struct batch *batch, const bool *selected,
				    uint32_t result)
{
	return selected[result] &&
	       (batch->type[result] == RESULT_SYSCALLS || batch->type[result] == RESULT_UNFINISHED);
}

/* Takes one task's calls in a row, from `first` on. Returns where they end. */
static uint32_t add_calls_to_thread(struct subject_chooser *chooser, const struct batch *batch,
				    const bool *selected, uint32_t first)
{
	struct thread_share share = NO_SHARE;
	task_info_id who = batch->task_info[first];
	uint32_t i = first;

	for (;
	     i < batch->count && batch->task_info[i] == who && is_selected_call(batch, selected, i);
	     i++) {
		int64_t duration = (int64_t)row_get(batch_row(batch, i), SYSCALLS_DURATION);

		add_to_share(
			&share, chooser->history->window,
			(struct window){ batch->time[i], saturating_add(batch->time[i], duration) },
			1);
	}
	add_to_thread(chooser, who, share);
	return i;
}

/* Release 1.0 did not note the command's pid, but its exec is the first in its scope. */
static bool is_commands_exec(const struct batch *batch, uint32_t event)
{
	const struct trace *trace = batch->trace;
	const char *noted = trace_fact(trace, FACT_COMMAND_PID);

	/* The parts of a restarted recorder have no one command. */
	if (!trace->info.command || trace_is_wrapped(trace) || trace->info.pauses.count)
		return false;
	if (!noted)
		return true;
	int64_t pid = strtoll(noted, NULL, 10);

	return pid == trace_task_info(trace, batch->task_info[event])->pid ||
	       pid == (int64_t)row_get(batch_row(batch, event), EXEC_NS_PID);
}

static void find_command(struct subject_chooser *chooser, const struct batch *batch)
{
	for (uint32_t i = 0; i < batch->first_result && !chooser->command.who; i++)
		if (batch->type[i] == EVENT_PROCESS_EXEC && is_commands_exec(batch, i))
			chooser->command = (struct subject){ SUBJECT_COMMAND,
							     batch->task_info[i],
							     { batch->time[i], TIME_MAX } };
}

void subjects_add_batch(struct subject_chooser *chooser, const struct batch *batch)
{
	const bool *selected = pipeline_selected(chooser->pipeline);

	if (batch_has(batch, EVENT_PROCESS_EXEC))
		find_command(chooser, batch);
	if (!chooser->by_call && chooser->history->has_switches)
		return;
	for (uint32_t i = batch->first_result; i < batch->count;) {
		if (!is_selected_call(batch, selected, i))
			i++;
		else if (chooser->by_call)
			add_call(chooser, batch, i++);
		else
			i = add_calls_to_thread(chooser, batch, selected, i);
	}
}

/* A thread that sleeps lightly and outside any call is probably the kernel's, and idle. */
static bool seems_idle(const struct sleep *sleep)
{
	return sleep->class.traits & WAIT_IDLE ||
	       (sleep->class.kind == WAIT_OTHER && !sleep->uninterruptible &&
		sleep->syscall == STRING_EMPTY);
}

static int64_t divisor_of(const struct span *span)
{
	if (span->state == SPAN_UNKNOWN)
		return IDLE_DIVISOR;
	if (span->state != SPAN_BLOCKED || !seems_idle(&span->sleep))
		return 1;
	return span->sleep.waker.context == CONTEXT_TASK ? IDLE_FOR_A_TASK_DIVISOR : IDLE_DIVISOR;
}

void subjects_add_spans(struct subject_chooser *chooser, struct span_reader *reader,
			const struct span *spans, size_t count)
{
	if (chooser->by_call || (chooser->command.who != TASK_INFO_NONE &&
				 !selector_by_task(pipeline_selector(chooser->pipeline))))
		return;
	const bool *selected = spans_select(reader, chooser->history->trace, spans, count);

	for (size_t i = 0; i < count; i++) {
		struct thread_share share = NO_SHARE;

		if (!selected[i])
			continue;
		add_to_share(&share, chooser->history->window,
			     (struct window){ spans[i].start, spans[i].end },
			     divisor_of(&spans[i]));
		add_to_thread(chooser, spans[i].who, share);
	}
}

/* A thread's time ends at its exit, and it goes by its last name. */
static void take_thread(struct subject_chooser *chooser, struct subject subject,
			struct subjects *chosen)
{
	const struct sched_history *history = chooser->history;
	const struct thread_history *thread = history_thread(chooser->history, subject.who);

	if (subject.kind == SUBJECT_COMMAND) {
		subject.who = thread->who;
		subject.unfinished = thread->exit_time == TIME_MAX;
	}
	subject.is_cut = subject.window.since < history->window.since ||
			 MIN(thread->exit_time, history->trace->info.end) > history->window.until;
	subject.window.since = MAX(subject.window.since, history->window.since);
	subject.window.until = MIN(MIN(subject.window.until, thread->exit_time),
				   window_end(history->window, history->trace));
	if (subject.window.since < subject.window.until)
		*VECTOR_ADD(chosen->all) = subject;
}

static void take_calls(struct subject_chooser *chooser, struct subjects *chosen,
		       struct subjects *busy)
{
	size_t also_slowest = 0;

	for (size_t i = 0; i < chooser->unranked.all.count; i++)
		if (may_rank(chooser, &chooser->unranked.all.items[i]))
			rank_call(chooser, &chooser->unranked.all.items[i]);
	cut_ranking(&chooser->slowest, chooser->rule.slowest);
	cut_ranking(&chooser->slowest_busy, chooser->rule.slowest);
	*chosen = chooser->slowest.calls;
	chooser->slowest.calls = (struct subjects){ 0 };
	for (size_t i = 0; i < chosen->all.count; i++)
		also_slowest += !chosen->all.items[i].idle;
	for (size_t i = also_slowest; i < chooser->slowest_busy.calls.all.count; i++)
		*VECTOR_ADD(busy->all) = chooser->slowest_busy.calls.all.items[i];
}

void subjects_finish(struct subject_chooser *chooser, struct subjects *chosen,
		     struct subjects *busy)
{
	if (chooser->by_call) {
		take_calls(chooser, chosen, busy);
		return;
	}
	if (chooser->command.who != TASK_INFO_NONE &&
	    !selector_by_task(pipeline_selector(chooser->pipeline))) {
		take_thread(chooser, chooser->command, chosen);
		return;
	}
	for (size_t i = 0; i < chooser->threads.all.count; i++)
		if (chooser->threads.all.items[i].who != TASK_INFO_NONE)
			take_thread(chooser, chooser->threads.all.items[i], chosen);
	VECTOR_SORT(chosen->all, heaviest_first);
}

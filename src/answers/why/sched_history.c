/* Turns spans into timelines. */
#include "answers/why/sched_history.h"

#include <xxhash.h>

#include "base/pointer_map.h"
#include "select/subject.h"

_Static_assert(sizeof(struct activity) == 56, "an activity has no padding");

void sched_history_init(struct sched_history *history, struct trace *trace)
{
	*history = (struct sched_history){ .trace = trace, .window = { TIME_MIN, TIME_MAX } };
	(void)VECTOR_AT(history->activities, LABEL_NONE);
}

void sched_history_free(struct sched_history *history)
{
	for (size_t i = 0; i < history->threads.count; i++) {
		timeline_free(&history->threads.items[i]->spans);
		timeline_free(&history->threads.items[i]->calls);
		sleep_notes_free(&history->threads.items[i]->notes);
		free(history->threads.items[i]);
	}
	for (size_t i = 0; i < history->cpus.count; i++)
		timeline_free(&history->cpus.items[i]);
	for (size_t i = 0; i < history->locks.count; i++)
		timeline_free(&history->locks.items[i]);
	timeline_free(&history->gaps);
	VECTOR_FREE(history->activities);
	VECTOR_FREE(history->threads);
	VECTOR_FREE(history->threads_by_task_info);
	VECTOR_FREE(history->cpus);
	VECTOR_FREE(history->locks);
	VECTOR_FREE(history->losses);
	map_free(&history->labels);
	map_free(&history->threads_by_task);
	map_free(&history->locks_by_name);
	map_free(&history->youngest_children);
}

/* A thread that no event was stamped with has no task number. */
struct thread_history *history_add_thread(struct sched_history *history, task_info_id who)
{
	const struct task_info *task = trace_task_info(history->trace, who);
	uint64_t *known =
		map_at(&history->threads_by_task, task->task, task->task ? 0 : (uint32_t)task->tid);

	if (!*known) {
		struct thread_history *thread = NEW(struct thread_history);

		thread->number = (uint32_t)history->threads.count;
		thread->who = who;
		thread->born = TIME_MIN;
		thread->exit_time = TIME_MAX;
		*VECTOR_ADD(history->threads) = thread;
		*known = (uintptr_t)thread;
	}
	return *VECTOR_AT(history->threads_by_task_info, who) = pointer_in(*known);
}

uint32_t history_label(struct sched_history *history, const struct activity *activity)
{
	XXH128_hash_t hash = XXH3_128bits(activity, sizeof(*activity));
	uint64_t *label = map_at(&history->labels, hash.low64, hash.high64);

	if (!*label) {
		*label = history->activities.count;
		*VECTOR_ADD(history->activities) = *activity;
	}
	return (uint32_t)*label;
}

static void add_stretch(const struct sched_history *history, struct timeline *timeline,
			int64_t start, int64_t end, uint32_t label)
{
	if (UNLIKELY(history->takes_open_spans))
		timeline_add_open(timeline, start, end, label);
	else
		timeline_add(timeline, start, end, label);
}

static void add_activity(struct sched_history *history, struct thread_history *thread,
			 const struct activity *activity, int64_t start, int64_t end)
{
	uint32_t *recent = &thread->recent[activity->state];

	if (end <= start)
		return;
	if (memcmp(history_activity(history, *recent), activity, sizeof(*activity)) != 0)
		*recent = history_label(history, activity);
	add_stretch(history, &thread->spans, start, end, *recent);
}

/* A futex's address is its process's own. A file lock goes by its path. */
static uint64_t lock_space(const struct sched_history *history, const struct activity *activity)
{
	if (!activity->address)
		return 0;
	return (uint32_t)subject_pid(trace_task_info(history->trace, activity->who));
}

static uint64_t lock_name(const struct activity *activity)
{
	if (!(activity->flags & ACTIVITY_ON_LOCK))
		return 0;
	return activity->address ? activity->address : activity->object;
}

struct timeline *history_lock(struct sched_history *history, const struct activity *activity)
{
	if (!lock_name(activity))
		return NULL;
	const uint64_t *number = map_find(&history->locks_by_name, lock_name(activity),
					  lock_space(history, activity));

	return number ? &history->locks.items[*number - 1] : NULL;
}

static void note_hand_over(struct sched_history *history, const struct activity *activity,
			   int64_t time)
{
	if (!lock_name(activity) || activity->waker.task == TASK_INFO_NONE ||
	    activity->flags & ACTIVITY_NO_CONTEXT || activity->traits & WAIT_BY_SIGNAL)
		return;
	uint64_t *number =
		map_at(&history->locks_by_name, lock_name(activity), lock_space(history, activity));

	if (!*number)
		*number = history->locks.count + 1;
	struct timeline *lock = VECTOR_AT(history->locks, *number - 1);

	timeline_add(lock, lock->count ? lock->end : history->trace->info.start, time,
		     activity->waker.task);
}

static struct activity activity_of_sleep(const struct span *span)
{
	const struct sleep *sleep = &span->sleep;
	struct activity activity = {
		.address = sleep->address,
		.who = span->who,
		.waker = sleep->waker,
		.syscall = sleep->syscall,
		.object = sleep->object,
		.stack = sleep->stack,
		.user_stack = sleep->user_stack,
		.cause_name = sleep->work != STRING_EMPTY ? sleep->work : sleep->interrupt,
		.traits = (uint16_t)(sleep->class.traits | span->traits),
		.state = SPAN_BLOCKED,
		.wait = (uint8_t)MAX(sleep->class.kind, WAIT_OTHER),
	};

	if (span->unfinished)
		activity.flags |= ACTIVITY_UNFINISHED;
	if (sleep->uninterruptible)
		activity.flags |= ACTIVITY_IN_KERNEL;
	if (sleep->is_lock)
		activity.flags |= ACTIVITY_ON_LOCK;
	if (sleep->by_stack)
		activity.flags |= ACTIVITY_BY_STACK;
	if (span->summed)
		activity.flags |= ACTIVITY_SUMMED;
	if (sleep->repeats)
		activity.flags |= ACTIVITY_REPEATS;
	if (sleep->waker.context == CONTEXT_UNKNOWN)
		activity.flags |= ACTIVITY_NO_CONTEXT;
	return activity;
}

/*
 * Until its work was queued, a worker had nothing to do with the sleeper. That does not hold for a
 * lock, or for a wait on several work items, which it may have been busy with before.
 */
static int64_t add_wait_for_queuer(struct sched_history *history, struct thread_history *thread,
				   const struct span *span, struct activity *activity)
{
	const struct sleep *sleep = &span->sleep;
	int64_t queued_at = MIN(sleep->queued_at, sleep->woken_at);
	struct activity before = *activity;

	activity->other = sleep->queuer.task;
	if (sleep->queuer.context == CONTEXT_DISK) {
		activity->flags |= ACTIVITY_AFTER_DISK;
		activity->waker.device = sleep->queuer.device;
	}
	if (queued_at <= span->start || activity->wait == WAIT_WORK ||
	    activity->wait == WAIT_KERNEL_LOCK)
		return span->start;
	before.flags |= ACTIVITY_QUEUER;
	before.other = sleep->waker.task;
	before.waker = sleep->queuer;
	add_activity(history, thread, &before, span->start, queued_at);
	return queued_at;
}

/* From its waker's act on, a thread waits for nothing but a CPU. The next span takes that in. */
static void add_sleep(struct sched_history *history, struct thread_history *thread,
		      const struct span *span)
{
	struct activity activity = activity_of_sleep(span);
	int64_t start = span->start;

	if (UNLIKELY(span->sleep.queuer.context))
		start = add_wait_for_queuer(history, thread, span, &activity);
	add_activity(history, thread, &activity, start, span->sleep.woken_at);
	note_hand_over(history, &activity, span->sleep.woken_at);
	if (start < span->sleep.woken_at && !history->takes_open_spans)
		sleep_notes_add(history, thread,
				(struct stretch){ start, span->sleep.woken_at,
						  thread->recent[SPAN_BLOCKED] });
}

void history_add_span(struct sched_history *history, const struct span *span)
{
	if (span->end <= history->window.since || span->start >= history_horizon(history))
		return;
	history->span_count++;
	history->has_switches |= span->state != SPAN_UNKNOWN;
	if (span->state == SPAN_RUNNING && span->cpu < CPUS_MAX)
		add_stretch(history, VECTOR_AT(history->cpus, span->cpu), span->start, span->end,
			    span->who * 2 + !span->traced);
	struct thread_history *thread = history_thread(history, span->who);

	if (!span->traced)
		return;
	struct activity activity = { .who = span->who,
				     .flags = span->summed ? ACTIVITY_SUMMED : 0,
				     .traits = span->traits,
				     .state = span->state };

	thread->traced = true;
	thread->who = span->who;
	if (UNLIKELY(span->parent != TASK_INFO_NONE)) {
		thread->parent = span->parent;
		thread->parent_pid = subject_pid(trace_task_info(history->trace, span->parent));
		thread->born = span->start;
	}
	if (span->state == SPAN_BLOCKED) {
		add_sleep(history, thread, span);
		return;
	}
	if (span->state == SPAN_RUNNABLE || span->state == SPAN_THROTTLED) {
		activity.wait = WAIT_CPU;
		activity.cpu = span->cpu;
		activity.cause_name = span->state == SPAN_THROTTLED ? span->limit : STRING_EMPTY;
	}
	add_activity(history, thread, &activity,
		     thread->spans.count ? MIN(span->start, thread->spans.end) : span->start,
		     span->end);
}

void history_add_call(struct sched_history *history, const struct activity *activity, int64_t start,
		      int64_t end)
{
	struct thread_history *thread = history_thread(history, activity->who);

	history->span_count++;
	thread->traced = true;
	if (end > history->window.since)
		timeline_add(&thread->calls, start, end, history_label(history, activity));
}

void history_add_loss(struct sched_history *history, int64_t since, int64_t time)
{
	*VECTOR_ADD(history->losses) =
		(struct window){ MAX(since, history->trace->info.start), time };
}

static int by_since(const void *a, const void *b)
{
	return COMPARE(((const struct window *)a)->since, ((const struct window *)b)->since);
}

/* Of those that are older than the trace, the last one listed counts as the youngest. */
static void find_youngest_children(struct sched_history *history)
{
	map_free(&history->youngest_children);
	for (size_t i = 0; i < history->threads.count; i++) {
		const struct thread_history *thread = history->threads.items[i];
		const struct task_info *task = trace_task_info(history->trace, thread->who);

		if (!thread->parent_pid || !thread->traced || thread->exit_time != TIME_MAX ||
		    task->tid != subject_pid(task))
			continue;
		uint64_t *known =
			map_at(&history->youngest_children, (uint32_t)thread->parent_pid, 0);
		const struct thread_history *other = pointer_in(*known);

		if (!other || other->born <= thread->born)
			*known = (uintptr_t)thread;
	}
}

task_info_id history_youngest_child(const struct sched_history *history, task_info_id who)
{
	const struct thread_history *child =
		pointer_find(&history->youngest_children,
			     (uint32_t)subject_pid(trace_task_info(history->trace, who)), 0);

	return child ? child->who : TASK_INFO_NONE;
}

void sched_history_finish(struct sched_history *history)
{
	find_youngest_children(history);
	timeline_free(&history->gaps);
	VECTOR_SORT(history->losses, by_since);
	for (size_t i = 0; i < history->losses.count; i++)
		timeline_add(&history->gaps, history->losses.items[i].since,
			     history->losses.items[i].until, 1);
}

void sched_history_keep(const struct sched_history *history)
{
	struct trace *trace = history->trace;

	for (size_t who = 0; who < history->threads_by_task_info.count; who++)
		if (history->threads_by_task_info.items[who])
			trace_keep_task_info(trace, (task_info_id)who);
	for (size_t i = 0; i < history->threads.count; i++)
		trace_keep_task_info(trace, history->threads.items[i]->parent);
	for (size_t i = 0; i < history->activities.count; i++) {
		const struct activity *activity = &history->activities.items[i];
		const string_id names[] = { activity->syscall, activity->object, activity->stack,
					    activity->user_stack, activity->cause_name };

		for (size_t k = 0; k < ARRAY_COUNT(names); k++)
			trace_keep_name(trace, names[k]);
		trace_keep_task_info(trace, activity->other);
		trace_keep_task_info(trace, activity->waker.task);
	}
}

string_id activity_object(struct trace *trace, const struct activity *activity)
{
	bool by_work = activity->waker.context == CONTEXT_TASK || activity->flags & ACTIVITY_QUEUER;
	const struct sleep sleep = {
		.class.kind = activity->wait,
		.object = activity->object,
		.work = by_work ? activity->cause_name : STRING_EMPTY,
		.interrupt = by_work ? STRING_EMPTY : activity->cause_name,
		.address = activity->address,
		.waker = activity->waker,
	};

	return activity->state == SPAN_BLOCKED ? sleep_object(trace, &sleep) : activity->cause_name;
}

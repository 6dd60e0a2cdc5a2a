/* Keeps the table of threads, and turns their changes of state into spans. */
#include "stages/waits/threads.h"

/* A thread that is traced is stamped on its next switch, so it never holds this many. */
#define HELD_MAX 8

static inline struct span *spans_add(struct spans *spans, const struct span *span)
{
	if (UNLIKELY(spans->count == spans->capacity)) {
		spans->capacity = MAX(spans->capacity * 2, 2);
		RESIZE(spans->items, spans->capacity);
	}
	struct span *added = &spans->items[spans->count++];

	if (span->state == SPAN_BLOCKED)
		*added = *span;
	else
		memcpy(added, span, offsetof(struct span, sleep));
	return added;
}

struct sched_thread *sched_thread_look_up(struct sched_threads *threads, int32_t tid)
{
	uint64_t *value = map_at(&threads->by_tid, (uint32_t)tid, 0);
	bool sees_all =
		threads->coverage == TRACES_NEIGHBOURS || threads->coverage == TRACES_SYSTEM;

	if (!*value) {
		struct sched_thread *thread = NEW(struct sched_thread);

		thread->tid = tid;
		thread->is_member = threads->coverage >= TRACES_SYSTEM && !threads->is_copy;
		thread->span.start = trace_covered_since(threads->trace);
		thread->span.cpu = CPU_UNKNOWN;
		thread->traced_since = sees_all ? thread->span.start : TIME_MAX;
		*value = (uintptr_t)thread;
	}
	return threads->recent[(uint32_t)tid % RECENT_TIDS] = pointer_in(*value);
}

static void free_thread(struct sched_threads *threads, struct sched_thread *thread)
{
	for (size_t cpu = 0; cpu < threads->cpus.count; cpu++)
		if (threads->cpus.items[cpu].current == thread)
			threads->cpus.items[cpu].current = NULL;
	threads->recent[(uint32_t)thread->tid % RECENT_TIDS] = NULL;
	free(thread->held.items);
	free(thread);
}

void thread_remove(struct sched_threads *threads, struct sched_thread *thread)
{
	map_remove(&threads->by_tid, (uint32_t)thread->tid, 0);
	free_thread(threads, thread);
}

static inline void publish(struct sched_threads *threads, const struct sched_thread *thread,
			   const struct span *span)
{
	struct span *added = spans_add(&threads->ended, span);

	added->who = thread->span.who;
	added->traced = true;
	added->in_scope = thread->is_member;
	if (threads->on_span)
		threads->on_span(threads, added);
}

void sched_threads_add_span(struct sched_threads *threads, const struct span *span)
{
	const struct span *added = spans_add(&threads->ended, span);

	if (threads->on_span && span->traced && !span->summed)
		threads->on_span(threads, added);
}

static bool can_publish(const struct sched_threads *threads, const struct sched_thread *thread)
{
	return thread->span.who != TASK_INFO_NONE && thread_is_traced(threads, thread);
}

static void release_held(struct sched_threads *threads, struct sched_thread *thread)
{
	if (LIKELY(!thread->held.count) || !can_publish(threads, thread))
		return;
	for (size_t i = 0; i < thread->held.count; i++)
		publish(threads, thread, &thread->held.items[i]);
	free(thread->held.items);
	thread->held = (struct spans){ 0 };
}

static void hold(struct sched_thread *thread)
{
	struct spans *held = &thread->held;

	if (held->count == HELD_MAX) {
		held->items[0].state = SPAN_UNKNOWN;
		held->items[0].end = thread->span.start;
		held->count = 1;
	}
	spans_add(held, &thread->span);
}

/* Ends the open span, and goes on in the same state. An event that comes late ends nothing. */
static inline void cut(struct sched_threads *threads, struct sched_thread *thread, int64_t time)
{
	struct span *span = &thread->span;

	if (time <= span->start)
		return;
	span->end = time;
	if (span->state == SPAN_BLOCKED && (!span->sleep.woken_at || span->sleep.woken_at > time))
		span->sleep.woken_at = time;
	if (LIKELY(can_publish(threads, thread)))
		publish(threads, thread, span);
	else
		hold(thread);
	span->start = time;
	span->parent = TASK_INFO_NONE;
}

/* The part of a wait for the CPU that a throttle covers is a span of its own. */
static inline void cut_with_throttle(struct sched_threads *threads, struct sched_thread *thread,
				     int64_t time)
{
	struct span *span = &thread->span;

	if (UNLIKELY(thread->throttled_until > span->start) && span->state == SPAN_RUNNABLE) {
		span->state = SPAN_THROTTLED;
		cut(threads, thread, MIN(time, thread->throttled_until));
		span->state = SPAN_RUNNABLE;
	}
	cut(threads, thread, time);
}

void thread_enter(struct sched_threads *threads, struct sched_thread *thread, enum span_state state,
		  int64_t time)
{
	cut_with_throttle(threads, thread, time);
	thread->span.state = (uint8_t)state;
	if (state == SPAN_BLOCKED)
		thread->span.sleep = (struct sleep){ 0 };
	if (state != SPAN_RUNNABLE)
		thread->throttled_until = 0;
}

void thread_identify(struct sched_threads *threads, struct sched_thread *thread, task_info_id who)
{
	thread->span.who = who;
	release_held(threads, thread);
}

void thread_admit(struct sched_threads *threads, struct sched_thread *thread, int64_t time)
{
	if (threads->is_copy && !thread->is_member) {
		thread->held.count = 0;
		thread->span.state = SPAN_UNKNOWN;
		thread->span.start = time;
		thread->traced_since = TIME_MAX;
	}
	thread->is_member = true;
	if (threads->coverage != TRACES_FOREIGN)
		thread->traced_since = MIN(thread->traced_since, time);
	release_held(threads, thread);
}

int64_t thread_inferable_since(const struct sched_threads *threads,
			       const struct sched_thread *thread)
{
	return MAX(thread->traced_since, threads->gap_end);
}

void thread_infer(struct sched_threads *threads, struct sched_thread *thread, enum span_state state,
		  int64_t time)
{
	if (thread->span.state != SPAN_UNKNOWN)
		return;
	int64_t throttled_until = thread->throttled_until;

	thread_enter(threads, thread, state, MIN(thread_inferable_since(threads, thread), time));
	if (state == SPAN_RUNNABLE || state == SPAN_RUNNING)
		thread->throttled_until = throttled_until;
}

void thread_doubt(struct sched_thread *thread, int64_t time)
{
	thread->span.state = SPAN_UNKNOWN;
	thread->traced_since = MAX(thread->traced_since, time);
}

/* One that no event was stamped with goes by what the events of others have said. */
static void end_spans(struct sched_threads *threads, struct sched_thread *thread, int64_t time)
{
	if (thread->span.who == TASK_INFO_NONE && thread_is_traced(threads, thread))
		thread->span.who = trace_add_task_info(threads->trace, 0, ID_UNKNOWN, thread->tid,
						       thread->comm);
	release_held(threads, thread);
	cut_with_throttle(threads, thread, time);
}

void thread_end(struct sched_threads *threads, struct sched_thread *thread, int64_t time)
{
	end_spans(threads, thread, time);
	thread_remove(threads, thread);
}

/* Its last switch is not in the trace, so nobody knows when it ended. */
static void displace(struct sched_threads *threads, int32_t tid)
{
	struct sched_thread *earlier = pointer_find(&threads->by_tid, (uint32_t)tid, 0);

	if (earlier)
		thread_end(threads, earlier, earlier->span.start);
}

struct sched_thread *thread_begin(struct sched_threads *threads, int32_t tid, int64_t time,
				  task_info_id parent)
{
	displace(threads, tid);
	struct sched_thread *thread = sched_thread(threads, tid);

	thread->span.start = time;
	thread->span.parent = parent;
	thread->traced_since = threads->coverage == TRACES_FOREIGN ? TIME_MAX : time;
	return thread;
}

void thread_move(struct sched_threads *threads, int32_t old_tid, int32_t new_tid, int64_t time)
{
	struct sched_thread *thread = pointer_find(&threads->by_tid, (uint32_t)old_tid, 0);

	if (!thread || old_tid == new_tid)
		return;
	displace(threads, new_tid);
	map_remove(&threads->by_tid, (uint32_t)old_tid, 0);
	threads->recent[(uint32_t)old_tid % RECENT_TIDS] = NULL;
	thread->tid = new_tid;
	*map_at(&threads->by_tid, (uint32_t)new_tid, 0) = (uintptr_t)thread;
}

static bool is_under(const struct trace *trace, task_info_id who, string_id group)
{
	const struct string *own = trace_string(trace, trace_task_info(trace, who)->cgroup);
	const struct string *above = trace_string(trace, group);

	return !strncmp(own->text, above->text, above->length) &&
	       (!own->text[above->length] || own->text[above->length] == '/');
}

void sched_threads_throttle_queue(struct sched_threads *threads, unsigned cpu, string_id group,
				  int64_t time, int64_t until)
{
	MAP_EACH(entry, &threads->by_tid) {
		struct sched_thread *thread = pointer_in(entry->value);

		if (thread->span.state != SPAN_RUNNABLE || thread->span.cpu != cpu ||
		    thread->throttled_until > time ||
		    !is_under(threads->trace, thread->span.who, group))
			continue;
		thread_enter(threads, thread, SPAN_RUNNABLE, time);
		thread->throttled_until = until;
		thread->span.limit = group;
	}
}

void sched_threads_note_gap(struct sched_threads *threads, int64_t since, int64_t time)
{
	threads->gap_end = MAX(threads->gap_end, time);
	MAP_EACH(entry, &threads->by_tid) {
		struct sched_thread *thread = pointer_in(entry->value);

		if (thread->span.state != SPAN_UNKNOWN)
			thread_enter(threads, thread, SPAN_UNKNOWN, since);
		thread->reclaim_depth = thread->span.traits = 0;
	}
	for (size_t cpu = 0; cpu < threads->cpus.count; cpu++)
		threads->cpus.items[cpu] = (struct sched_cpu){ .since = time };
}

void sched_threads_list_open(struct sched_threads *threads, int64_t time)
{
	threads->open.count = 0;
	MAP_EACH(entry, &threads->by_tid) {
		const struct sched_thread *thread = pointer_in(entry->value);

		if (!can_publish(threads, thread) || time <= thread->span.start)
			continue;
		struct span *span = spans_add(&threads->open, &thread->span);

		span->end = span->sleep.woken_at = time;
		span->traced = span->unfinished = true;
		span->in_scope = thread->is_member;
		if (span->state == SPAN_RUNNABLE && thread->throttled_until >= time)
			span->state = SPAN_THROTTLED;
	}
}

void sched_threads_finish(struct sched_threads *threads, int64_t time)
{
	MAP_EACH(entry, &threads->by_tid) {
		struct sched_thread *thread = pointer_in(entry->value);

		if (thread->span.who == TASK_INFO_NONE &&
		    map_find(&threads->unstamped, entry->key, 0))
			continue;
		thread->span.unfinished = true;
		end_spans(threads, thread, time);
	}
}

bool sched_threads_open_before(const struct sched_threads *threads, int64_t time)
{
	MAP_EACH(entry, &threads->by_tid) {
		const struct sched_thread *thread = pointer_in(entry->value);
		const struct span *oldest = thread->held.count ? thread->held.items : &thread->span;

		if (thread_is_traced(threads, thread) && oldest->start < time)
			return true;
	}
	return false;
}

void span_keep(struct trace *trace, const struct span *span)
{
	const struct sleep *sleep = &span->sleep;

	trace_keep_task_info(trace, span->who);
	trace_keep_task_info(trace, span->parent);
	trace_keep_name(trace, span->limit);
	if (span->state != SPAN_BLOCKED)
		return;
	const string_id names[] = { sleep->syscall,    sleep->object, sleep->stack,
				    sleep->user_stack, sleep->work,   sleep->interrupt };

	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		trace_keep_name(trace, names[i]);
	trace_keep_task_info(trace, sleep->waker.task);
	trace_keep_task_info(trace, sleep->queuer.task);
}

/* The end of a thread that is not traced is never seen, so this is when they go. */
void sched_threads_keep(struct sched_threads *threads)
{
	struct map kept = { 0 };

	MAP_EACH(entry, &threads->by_tid) {
		struct sched_thread *thread = pointer_in(entry->value);

		if (!thread_is_traced(threads, thread)) {
			free_thread(threads, thread);
			continue;
		}
		*map_at(&kept, entry->key, 0) = entry->value;
		trace_keep_name(threads->trace, thread->comm);
		trace_keep_name(threads->trace, thread->repeat.current.name);
		trace_keep_name(threads->trace, thread->repeat.slept_in.name);
		span_keep(threads->trace, &thread->span);
		for (size_t i = 0; i < thread->held.count; i++)
			span_keep(threads->trace, &thread->held.items[i]);
	}
	map_free(&threads->by_tid);
	threads->by_tid = kept;
	for (size_t cpu = 0; cpu < threads->cpus.count; cpu++)
		trace_keep_task_info(threads->trace, threads->cpus.items[cpu].rival);
}

void sched_threads_free(struct sched_threads *threads)
{
	VECTOR_FREE(threads->cpus);
	MAP_EACH(entry, &threads->by_tid)
		free_thread(threads, pointer_in(entry->value));
	map_free(&threads->by_tid);
	map_free(&threads->unstamped);
	free(threads->ended.items);
	free(threads->open.items);
}

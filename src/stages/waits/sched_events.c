/* What each event says about the states of threads. */
#include "base/units.h"
#include "stages/waits/stage.h"

/* Two events of one throttle give ends that differ by less. */
#define SAME_THROTTLE_NS 100000
/* How long an untraced task that wanted a CPU is taken to go on wanting it. */
#define RIVALRY_NS (500 * NS_PER_MS)

/* The thread that the event is stamped with; NULL if that is none, or an idle task. */
static struct sched_thread *stamped(struct wait_stage *waits)
{
	task_info_id who = waits->batch->task_info[waits->event];
	int32_t tid = trace_task_info(waits->stage.trace, who)->tid;

	if (who == TASK_INFO_NONE || tid <= 0)
		return NULL;
	struct sched_thread *thread = sched_thread(&waits->threads, tid);

	thread_identify(&waits->threads, thread, who);
	return thread;
}

/* The thread that a field names by its tid. */
static inline struct sched_thread *named(struct wait_stage *waits, struct row row, unsigned field)
{
	int32_t tid = (int32_t)row_get(row, field);

	return tid > 0 ? sched_thread(&waits->threads, tid) : NULL;
}

static struct wake_source source_in(struct wait_stage *waits, struct row row,
				    unsigned context_field, unsigned tid_field)
{
	const struct sched_thread *thread =
		sched_thread_find(&waits->threads, (int32_t)row_get(row, tid_field));

	return (struct wake_source){ context_in(waits->stage.trace, row, context_field),
				     thread ? thread->span.who : TASK_INFO_NONE };
}

/* Without events for wake-ups, a file may still say at the switch who woke the next thread. */
static void wake_at_switch(struct wait_stage *waits, struct sched_thread *next, struct row row)
{
	struct sleep *sleep = &next->span.sleep;

	sleep->waker = source_in(waits, row, SWITCH_WAKER_CONTEXT, SWITCH_WAKER_TID);
	sleep->woken_at = wrapping_sub(waits->time, (int64_t)row_value(row, SWITCH_WOKEN));
	sleep_woken(sleep);
	thread_enter(&waits->threads, next, SPAN_RUNNABLE, MIN(sleep->woken_at, waits->time));
}

static void switch_in(struct wait_stage *waits, struct sched_thread *next, struct row row)
{
	struct span *span = &next->span;

	next->comm = (string_id)row_get(row, SWITCH_NEXT_COMM);
	if (UNLIKELY(span->state == SPAN_RUNNING))
		thread_doubt(next, waits->time);
	if (UNLIKELY(span->state == SPAN_UNKNOWN))
		thread_infer(&waits->threads, next, SPAN_RUNNABLE, waits->time);
	span->cpu = waits->batch->cpu[waits->event];
	if (UNLIKELY(span->state == SPAN_BLOCKED) && row_has(row, SWITCH_WOKEN))
		wake_at_switch(waits, next, row);
	/* The end of a throttle is a forecast, but nothing else keeps a thread from an idle CPU. */
	if (UNLIKELY(next->throttled_until) && !row_get(row, SWITCH_PREV_TID))
		next->throttled_until = waits->time;
	span->ends_unwoken = span->state == SPAN_BLOCKED;
	thread_enter(&waits->threads, next, SPAN_RUNNING, waits->time);
	span->ends_unwoken = false;
}

static void describe_sleep(struct wait_stage *waits, struct sched_thread *prev, struct row row,
			   const struct open_call *call)
{
	struct trace *trace = waits->stage.trace;
	struct blocking_fields fields = {
		letter_in(trace, row, SWITCH_PREV_STATE),
		call ? call->name : (string_id)row_get(row, SWITCH_SYSCALL),
		(string_id)row_get(row, SWITCH_BLOCKED_ON),
		row_get(row, SWITCH_ADDRESS),
	};

	sleep_begin(&prev->span.sleep, trace, &waits->classes, &fields);
	prev->span.sleep.stack = (string_id)row_get(row, SWITCH_STACK);
	if (waits->finds_repeats && fields.letter == 'S')
		prev->span.sleep.repeats =
			repeat_note_sleep(&prev->repeat, fields.syscall, fields.address);
}

/* Whether a busy task took the CPU from the last traced thread, and so probably had it since. */
static bool rival_took_over(const struct wait_stage *waits, const struct sched_cpu *cpu)
{
	return cpu->rival != TASK_INFO_NONE && cpu->current &&
	       cpu->current->tid == trace_task_info(waits->stage.trace, cpu->rival)->tid &&
	       wrapping_sub(waits->time, cpu->since) < RIVALRY_NS;
}

/*
 * It is seen only when it takes turns with a traced thread. One that goes to sleep may have run for
 * just a moment, as a kernel thread does. ktrail's own have no stamp.
 */
static void note_untraced(struct wait_stage *waits, struct sched_thread *prev,
			  struct sched_cpu *cpu, bool stays_runnable)
{
	struct trace *trace = waits->stage.trace;
	struct span span = {
		.start = MAX(cpu->since, trace_covered_since(trace)),
		.end = waits->time,
		.who = waits->batch->task_info[waits->event],
		.cpu = waits->batch->cpu[waits->event],
		.state = SPAN_RUNNING,
	};

	if (span.who == TASK_INFO_NONE) {
		span.who = trace_add_task_info(trace, 0, ID_UNKNOWN, prev->tid,
					       trace_name(trace, "ktrail"));
		map_at(&waits->threads.unstamped, (uint32_t)prev->tid, 0);
	}
	if (stays_runnable)
		cpu->rival = span.who;
	else if (cpu->current != prev && rival_took_over(waits, cpu))
		span.who = cpu->rival;
	sched_threads_add_span(&waits->threads, &span);
	thread_remove(&waits->threads, prev);
}

/* Since its last event it has ceased to be selected. Returns what stands for it from now on. */
static struct sched_thread *leave_copy(struct wait_stage *waits, struct sched_thread *thread)
{
	int32_t tid = thread->tid;

	if (thread->is_member && thread->span.who != TASK_INFO_NONE) {
		thread_doubt(thread, waits->time);
		thread_end(&waits->threads, thread, waits->time);
	} else if (thread->is_member) {
		thread_remove(&waits->threads, thread);
	}
	return sched_thread(&waits->threads, tid);
}

static void switch_out(struct wait_stage *waits, struct sched_thread *prev, struct row row,
		       struct sched_cpu *cpu)
{
	struct sched_threads *threads = &waits->threads;
	task_info_id who = waits->batch->task_info[waits->event];
	char letter = letter_in(waits->stage.trace, row, SWITCH_PREV_STATE);
	const struct open_call *call =
		waits->calls ? syscall_at_switch(waits->calls, waits->batch, waits->event) : NULL;

	if (UNLIKELY(threads->is_copy) && !row_has(row, SWITCH_IN_SCOPE)) {
		prev = leave_copy(waits, prev);
		call = NULL;
	}
	if (UNLIKELY(!prev->is_member) && (call || row_has(row, SWITCH_IN_SCOPE)))
		thread_admit(threads, prev, waits->time);
	if (UNLIKELY(who == TASK_INFO_NONE || !thread_is_traced(threads, prev))) {
		note_untraced(waits, prev, cpu, letter == 'R');
		return;
	}
	if (UNLIKELY(prev->span.state != SPAN_RUNNING)) {
		if (prev->span.state != SPAN_UNKNOWN ||
		    cpu->since > thread_inferable_since(threads, prev))
			thread_doubt(prev, waits->time);
		thread_infer(threads, prev, SPAN_RUNNING, waits->time);
	}
	prev->span.cpu = waits->batch->cpu[waits->event];
	thread_identify(threads, prev, who);
	if (letter_is_dead(letter)) {
		thread_end(threads, prev, waits->time);
		return;
	}
	thread_enter(threads, prev, letter == 'R' ? SPAN_RUNNABLE : SPAN_BLOCKED, waits->time);
	if (letter != 'R' && waits->describes_sleeps)
		describe_sleep(waits, prev, row, call);
}

static inline struct sched_cpu *cpu_at(struct wait_stage *waits, uint64_t number)
{
	size_t known = waits->threads.cpus.count;
	struct sched_cpu *cpu = VECTOR_AT(waits->threads.cpus, number < CPUS_MAX ? number : 0);

	while (UNLIKELY(known < waits->threads.cpus.count))
		waits->threads.cpus.items[known++].since = TIME_MIN;
	return cpu;
}

static void on_switch(struct wait_stage *waits, struct row row)
{
	unsigned number = waits->batch->cpu[waits->event];
	struct sched_cpu *cpu = cpu_at(waits, number);
	struct sched_thread *prev = named(waits, row, SWITCH_PREV_TID), *believed = cpu->current;

	if (UNLIKELY(believed && believed != prev) && believed->span.state == SPAN_RUNNING &&
	    believed->span.cpu == number)
		thread_doubt(believed, waits->time);
	if (prev)
		switch_out(waits, prev, row, cpu);
	cpu->current = named(waits, row, SWITCH_NEXT_TID);
	cpu->since = waits->time;
	if (cpu->current)
		switch_in(waits, cpu->current, row);
}

/* In another tool's file a wake-up is stamped with whichever task finished it. */
static task_info_id waker_in(struct wait_stage *waits, struct row row)
{
	struct trace *trace = waits->stage.trace;
	task_info_id stamp = waits->batch->task_info[waits->event];
	uint64_t task = row_get(row, WAKEUP_WAKER_TASK);

	if (LIKELY(trace_task_info(trace, stamp)->task == task))
		return stamp;
	return trace_add_task_info(trace, task, ID_UNKNOWN, (int32_t)row_get(row, WAKEUP_WAKER_TID),
				   (string_id)row_get(row, WAKEUP_WAKER_COMM));
}

static void note_waker(struct wait_stage *waits, struct sleep *sleep, struct row row)
{
	const struct trace *trace = waits->stage.trace;
	enum wake_context context = context_in(trace, row, WAKEUP_CONTEXT);
	uint32_t device = (uint32_t)row_get(row, WAKEUP_DEVICE);

	sleep->waker =
		(struct wake_source){ context, .device = context == CONTEXT_DISK ? device : 0 };
	if (row_has(row, WAKEUP_WAKER_TID))
		sleep->waker.task = waker_in(waits, row);
	sleep->woken_at = wrapping_sub(waits->time, (int64_t)row_get(row, WAKEUP_DELAY));
	if (UNLIKELY(row_has(row, WAKEUP_QUEUED))) {
		sleep->queuer = source_in(waits, row, WAKEUP_QUEUER_CONTEXT, WAKEUP_QUEUER_TID);
		sleep->queuer.device = device;
		sleep->queued_at =
			wrapping_sub(waits->time, (int64_t)row_value(row, WAKEUP_QUEUED));
	}
	sleep_woken(sleep);
}

/*
 * A waker may run from the trace's start to its end, with no other event of its own. It may also
 * be asleep again before its wake-up has arrived on another CPU.
 */
static void note_wakers_act(struct wait_stage *waits)
{
	task_info_id stamp = waits->batch->task_info[waits->event];
	struct sched_thread *waker =
		sched_thread_find(&waits->threads, trace_task_info(waits->stage.trace, stamp)->tid);

	if (!waker)
		return;
	if (UNLIKELY(waker->span.who == TASK_INFO_NONE))
		thread_identify(&waits->threads, waker, stamp);
	if (waker->span.state == SPAN_BLOCKED && !waker->span.sleep.uninterruptible)
		waker->span.sleep.repeats = false;
	else
		waker->repeat.acted = true;
}

/* A wake-up of a thread that runs, or is about to, ends no wait. */
static void on_wakeup(struct wait_stage *waits, struct row row)
{
	struct sched_thread *target = named(waits, row, WAKEUP_TARGET_TID);

	if (!target)
		return;
	note_wakers_act(waits);
	/* A fork in the trace has begun the thread already. */
	if (UNLIKELY(row_has(row, WAKEUP_FIRST)) && target->span.parent == TASK_INFO_NONE)
		target = thread_begin(&waits->threads, target->tid, waits->time,
				      waits->batch->task_info[waits->event]);
	if (UNLIKELY(target->span.state == SPAN_UNKNOWN))
		thread_infer(&waits->threads, target,
			     row_has(row, WAKEUP_FIRST) || target->span.parent ? SPAN_RUNNABLE
									       : SPAN_BLOCKED,
			     waits->time);
	if (target->span.state == SPAN_BLOCKED) {
		if (waits->describes_sleeps)
			note_waker(waits, &target->span.sleep, row);
		thread_enter(&waits->threads, target, SPAN_RUNNABLE, waits->time);
	}
	target->comm = (string_id)row_get(row, WAKEUP_TARGET_COMM);
	if (target->span.state == SPAN_RUNNABLE && row_has(row, WAKEUP_TARGET_CPU))
		target->span.cpu = (uint16_t)row_value(row, WAKEUP_TARGET_CPU);
}

/* The survey at the start or end reads a state a moment before it is stamped. Events are surer. */
static void on_state(struct wait_stage *waits, struct row row)
{
	struct sched_thread *thread = stamped(waits);
	enum span_state state = SPAN_BLOCKED;

	if (!thread)
		return;
	if (row_has(row, SLEEPER_IN_SCOPE))
		thread_admit(&waits->threads, thread, waits->time);
	if (letter_in(waits->stage.trace, row, SLEEPER_STATE) == 'R')
		state = row_get(row, SLEEPER_ON_CPU) ? SPAN_RUNNING : SPAN_RUNNABLE;
	if (thread->span.state == SPAN_UNKNOWN) {
		thread_infer(&waits->threads, thread, state, waits->time);
		thread->span.cpu = waits->batch->cpu[waits->event];
	}
	if (state == SPAN_BLOCKED && thread->span.state == SPAN_BLOCKED)
		sleep_describe(&thread->span.sleep, waits->stage.trace, &waits->classes, row);
}

/* The group at a level of the path to a task's own. */
static string_id group_above(struct trace *trace, task_info_id who, uint64_t level)
{
	const struct string *own = trace_string(trace, trace_task_info(trace, who)->cgroup);
	size_t length = 0;

	for (; level && length < own->length; level--)
		length += 1 + strcspn(own->text + length + 1, "/");
	return level ? STRING_EMPTY : names_add(&trace->names, own->text, length);
}

/* It comes just before the switch or the wake-up that leaves the thread waiting. */
static void on_throttle(struct wait_stage *waits, struct row row)
{
	struct sched_thread *thread = stamped(waits);
	int64_t until = saturating_add(waits->time, (int64_t)row_get(row, THROTTLE_DURATION));
	uint64_t number = row_get(row, THROTTLE_TARGET_CPU);
	struct sched_cpu *cpu = cpu_at(waits, number);

	if (!thread)
		return;
	string_id group =
		group_above(waits->stage.trace, thread->span.who, row_get(row, THROTTLE_LEVEL));

	thread->throttled_until = until;
	thread->span.limit = group;
	if (group == STRING_EMPTY ||
	    (group == cpu->throttled_group &&
	     until < saturating_add(cpu->throttled_until, SAME_THROTTLE_NS)))
		return;
	cpu->throttled_until = until;
	cpu->throttled_group = group;
	sched_threads_throttle_queue(&waits->threads, (unsigned)number, group, waits->time, until);
}

static void on_migrate(struct wait_stage *waits, struct row row)
{
	struct sched_thread *thread = stamped(waits);

	if (!thread)
		return;
	thread_infer(&waits->threads, thread, SPAN_RUNNABLE, waits->time);
	if (thread->span.state != SPAN_RUNNABLE)
		return;
	thread_enter(&waits->threads, thread, SPAN_RUNNABLE, waits->time);
	thread->span.cpu = (uint16_t)row_get(row, MIGRATE_TARGET_CPU);
}

/* The thread runs, and is about to change in a way that calls for a new span. */
static void cut_running(struct wait_stage *waits, struct sched_thread *thread)
{
	if (!thread || !waits->has_switches)
		return;
	thread_infer(&waits->threads, thread, SPAN_RUNNING, waits->time);
	if (thread->span.state == SPAN_RUNNING) {
		thread->span.cpu = waits->batch->cpu[waits->event];
		thread_enter(&waits->threads, thread, SPAN_RUNNING, waits->time);
	}
}

static void on_reclaim(struct wait_stage *waits, struct row row)
{
	struct sched_thread *thread = stamped(waits);

	if (!thread)
		return;
	cut_running(waits, thread);
	if (row_get(row, RECLAIM_BEGINS)) {
		const char *kind =
			trace_string(waits->stage.trace, row_get(row, RECLAIM_KIND))->text;

		thread->reclaim_depth++;
		thread->span.traits |= WAIT_FOR_MEMORY;
		if (!strcmp(kind, "cgroup"))
			thread->span.traits |= WAIT_MEMORY_LIMIT;
	} else if (thread->reclaim_depth && !--thread->reclaim_depth) {
		thread->span.traits = 0;
	}
}

static void on_fork(struct wait_stage *waits, struct row row)
{
	int32_t tid = (int32_t)row_get(row, FORK_CHILD);
	task_info_id parent = waits->batch->task_info[waits->event];

	if (tid <= 0)
		return;
	struct sched_thread *child = thread_begin(&waits->threads, tid, waits->time, parent);

	child->comm = trace_task_info(waits->stage.trace, parent)->comm;
	thread_admit(&waits->threads, child, waits->time);
}

/* The traced command comes into the scope here, and has no past. */
static void on_exec(struct wait_stage *waits, struct row row)
{
	struct sched_threads *threads = &waits->threads;
	int32_t tid =
		trace_task_info(waits->stage.trace, waits->batch->task_info[waits->event])->tid;

	if (tid <= 0)
		return;
	if (row_has(row, EXEC_OLD_TID))
		thread_move(threads, (int32_t)row_value(row, EXEC_OLD_TID), tid, waits->time);
	struct sched_thread *thread = sched_thread(threads, tid);
	bool is_unseen = thread->span.who == TASK_INFO_NONE && threads->coverage == TRACES_SYSTEM &&
			 thread->span.state == SPAN_UNKNOWN;

	if (!thread->is_member || is_unseen) {
		thread_remove(threads, thread);
		thread = thread_begin(threads, tid, waits->time, TASK_INFO_NONE);
		thread_admit(threads, thread, waits->time);
	}
	cut_running(waits, thread);
	stamped(waits);
}

/* It runs on for a moment, so its last switch ends it, if the trace has those. */
static void on_exit_event(struct wait_stage *waits, struct row row)
{
	struct sched_thread *thread = stamped(waits);

	if (thread && !waits->has_switches &&
	    !trace_type(waits->stage.trace, EVENT_SCHED_SWITCH)->total)
		thread_end(&waits->threads, thread, waits->time);
}

static void on_snapshot(struct wait_stage *waits, struct row row)
{
	struct sched_thread *thread = stamped(waits);

	if (thread)
		thread_admit(&waits->threads, thread, waits->time);
}

/* The stamp has the old name, and the thread's next event will have the new. */
static void on_rename(struct wait_stage *waits, struct row row)
{
	task_info_id renamer = waits->batch->task_info[waits->event];

	if (trace_task_info(waits->stage.trace, renamer)->tid ==
	    (int32_t)row_get(row, RENAME_TARGET_TID))
		cut_running(waits, stamped(waits));
}

static void on_call(struct wait_stage *waits, struct row row)
{
	const struct trace *trace = waits->stage.trace;
	struct sched_thread *thread = sched_thread_find(
		&waits->threads,
		trace_task_info(trace, waits->batch->task_info[waits->event])->tid);

	if (thread)
		repeat_note_call(&thread->repeat, &waits->quiet_calls, trace, row);
}

static void on_loss(struct wait_stage *waits, struct row row)
{
	if (!loss_hits_tasks(waits->batch, waits->event))
		return;
	stage_note_loss(&waits->stage, waits->batch, waits->event);
	sched_threads_note_gap(&waits->threads, lost_since(waits->batch, waits->event),
			       waits->time);
}

static void (*const handlers[BUILTIN_EVENTS])(struct wait_stage *, struct row) = {
	[EVENT_SCHED_SWITCH] = on_switch,       [EVENT_SCHED_WAKEUP] = on_wakeup,
	[EVENT_WAIT_STATE] = on_state,          [EVENT_WAIT_THROTTLE] = on_throttle,
	[EVENT_WAIT_MIGRATE] = on_migrate,      [EVENT_WAIT_RECLAIM] = on_reclaim,
	[EVENT_PROCESS_FORK] = on_fork,         [EVENT_PROCESS_EXEC] = on_exec,
	[EVENT_PROCESS_SNAPSHOT] = on_snapshot, [EVENT_PROCESS_RENAME] = on_rename,
	[EVENT_PROCESS_EXIT] = on_exit_event,   [EVENT_TRACE_LOST] = on_loss,
	[EVENT_SYSCALL_ENTRY] = on_call,
};

/* Those of the batch's types that have a handler. */
static uint64_t handled_types(const struct wait_stage *waits, const struct batch *batch)
{
	uint64_t types = 0;

	for (type_id type = 0; type < BUILTIN_EVENTS; type++)
		if (handlers[type] && batch_has(batch, type))
			types |= BIT(type);
	return waits->finds_repeats ? types : types & ~EVENT_BIT(SYSCALL_ENTRY);
}

void sched_events_read(struct wait_stage *waits, struct batch *batch)
{
	const struct copy_limits *copy = &waits->stage.trace->info.copy;
	const type_id *types = batch->type;
	uint64_t handled = handled_types(waits, batch);
	/* A copy may have process events from before its scheduling. */
	int64_t since = copy->since ? copy->since : TIME_MIN;

	for (uint32_t i = 0; handled && i < batch->first_result; i++) {
		type_id type = types[i];

		if (type >= BUILTIN_EVENTS || !(handled & BIT(type)) ||
		    UNLIKELY(batch->time[i] < since))
			continue;
		waits->event = i;
		waits->time = batch->time[i];
		waits->has_switches |= type == EVENT_SCHED_SWITCH;
		handlers[type](waits, batch_row(batch, i));
		types = batch->type;
	}
}

/*
 * Switches and wake-ups. A wake-up has two records, which the recorder joins: sched_waking runs in
 * the waker's context and says who, and sched_wakeup, which may run on another CPU, says when.
 */
#include "capture/bpf/programs/sleeper.h"

#define SLEEP_SLOTS 32768
#define SLEEP_TIME_SHIFT 10

/* The last sleep of a thread. Another thread may have taken the slot since. */
struct sleep {
	__u32 tid : 31;
	__u32 waking_sent : 1;
	__u32 began; /* in units of about a microsecond, which wrap after an hour */
};

/* By tid. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct sleep);
	__uint(max_entries, SLEEP_SLOTS);
} sleeps SEC(".maps");

static __always_inline struct sleep *sleep_slot(__u32 tid)
{
	__u32 slot = tid % SLEEP_SLOTS;

	return bpf_map_lookup_elem(&sleeps, &slot);
}

static __always_inline bool waits_wanted(void)
{
	return wanted(EVENT_BIT(WAIT_STATE));
}

/* A thread with a signal pending may stay runnable, though its state says that it sleeps. */
static __always_inline __u32 state_at_switch(__u64 *ctx, struct task_struct *prev)
{
	if (ARGUMENT(__u8, 0) || is_runnable(prev))
		return SWITCH_PREEMPTED;
	return ARGUMENT(__u32, 3) | prev->exit_state;
}

/* Who preempted a thread of the scope is part of that thread's story. */
PROGRAM(sched_switch, sched_switch, EVENT_BIT(SCHED_SWITCH) | EVENT_BIT(SCHED_WAKEUP),
	.never_preempted = true)
{
	struct task_struct *prev = ARGUMENT(struct task_struct *, 1);
	struct task_struct *next = ARGUMENT(struct task_struct *, 2);
	const __u32 size =
		sizeof(struct switch_record) - (waits_wanted() ? 0 : sizeof(struct blocking));
	struct blocking blocking = { .call = NO_CALL };
	bool followed = is_followed(prev);
	struct switch_record *record;
	__u32 state, flags = 0;
	struct sleep *sleep;
	struct claim claim;

	leave_frames_at_switch();
	if (!wanted(EVENT_BIT(SCHED_SWITCH)) || (!followed && !is_followed(next)))
		return 0;
	if (wait_stacks_wanted())
		send_wait_stack();
	state = state_at_switch(ctx, prev);
	if (!in_scope(prev))
		flags = is_ktrail(prev) ? RECORD_NO_TASK : RECORD_FOREIGN;
	if (waits_wanted() && followed && state != SWITCH_PREEMPTED)
		describe_blocking(prev, &blocking);
	if (waits_wanted() && followed && prev->pid && state == SWITCH_PREEMPTED)
		check_throttle(ctx, prev);
	record = event_claim(&claim, size, RECORD_SWITCH, flags, state);
	if (!record)
		return 0;
	record->prev_tid = prev->pid;
	record->next_tid = next->pid;
	record->prev_prio = SCHED_OF(prev)->prio;
	record->next_prio = SCHED_OF(next)->prio;
	__builtin_memcpy(record->next_comm, next->comm, COMM_BYTES);
	if (waits_wanted())
		record->blocking = blocking;
	ring_commit(ctx, &claim);
	if (!waits_wanted() || !followed || state == SWITCH_PREEMPTED)
		return 0;
	sleep = sleep_slot(prev->pid);
	if (sleep)
		*sleep = (struct sleep){ prev->pid, false,
					 record->header.time_ns >> SLEEP_TIME_SHIFT };
	return 0;
}

/* A sleep whose beginning is not known counts as long. */
static __always_inline void send_long_sleep(__u64 *ctx, struct task_struct *target,
					    const struct sleep *sleep,
					    const struct wake_origin *origin)
{
	__u32 now = bpf_ktime_get_ns() >> SLEEP_TIME_SHIFT;

	if (is_runnable(target) || SCHED_OF(target)->on_cpu)
		return;
	if (sleep->tid == target->pid && now - sleep->began < LONG_SLEEP_NS >> SLEEP_TIME_SHIFT)
		return;
	if (wait_stacks_wanted())
		expect_wait_stack(target);
	send_sleeper(ctx, target, origin);
}

static __always_inline void send_waking(__u64 *ctx, __u32 target_tid, struct wake_origin *origin)
{
	struct running_work *work = waits_wanted() ? work_of(origin) : NULL;
	struct waking_record *record;
	struct wake_origin queuer = {};
	struct claim claim;

	if (work) {
		queuer = work->queuer;
		introduce_waker(&queuer);
	}
	introduce_waker(origin);
	record = ring_claim(&claim, sizeof(*record), RECORD_WAKING, 0, RECORD_NO_TASK, target_tid);
	/* The wake-up itself is then lost and counted, or else comes with no context. */
	if (!record)
		return;
	record->waker = origin->waker;
	record->queuer = queuer.waker;
	record->queued_ns = work ? work->queued_ns : 0;
	ring_commit(ctx, &claim);
}

static __always_inline int send_wakeup(__u64 *ctx, struct task_struct *target, bool first)
{
	struct wakeup_record *record;
	struct claim claim;

	if (waits_wanted() && !bpf_core_field_exists(SCHED_OF(target)->throttled) &&
	    is_followed(target) && !SCHED_OF(target)->on_cpu)
		check_throttle(ctx, target);
	record = event_claim(&claim, sizeof(*record), RECORD_WAKEUP, RECORD_NO_TASK,
			     target->thread_info.cpu);
	if (!record)
		return 0;
	record->target_tid = target->pid;
	record->first = first;
	__builtin_memcpy(record->target_comm, target->comm, COMM_BYTES);
	ring_commit(ctx, &claim);
	return 0;
}

/* Whom a thread of the scope wakes is part of its story too. */
static __always_inline bool waking_matters(struct task_struct *target, struct wake_origin *origin)
{
	if (is_recorder(target))
		return false;
	find_origin(origin);
	return is_followed(target) || origin_in_scope(origin);
}

PROGRAM(sched_waking, sched_waking, EVENT_BIT(SCHED_WAKEUP), .never_preempted = true)
{
	struct task_struct *target = ARGUMENT(struct task_struct *, 0);
	struct wake_origin origin = {};
	struct sleep *sleep;

	if (!waking_matters(target, &origin) || !(sleep = sleep_slot(target->pid)))
		return 0;
	if (!is_followed(target))
		*sleep = (struct sleep){ target->pid, true };
	else if (waits_wanted())
		send_long_sleep(ctx, target, sleep, &origin);
	send_waking(ctx, target->pid, &origin);
	return 0;
}

PROGRAM(sched_wakeup, sched_wakeup, EVENT_BIT(SCHED_WAKEUP), .never_preempted = true)
{
	struct task_struct *target = ARGUMENT(struct task_struct *, 0);
	struct sleep *sleep;

	if (!is_followed(target)) {
		sleep = sleep_slot(target->pid);
		if (!sleep || sleep->tid != target->pid || !sleep->waking_sent)
			return 0;
		*sleep = (struct sleep){};
	}
	return send_wakeup(ctx, target, false);
}

PROGRAM(sched_wakeup_new, sched_wakeup_new, EVENT_BIT(SCHED_WAKEUP), .never_preempted = true)
{
	struct task_struct *child = ARGUMENT(struct task_struct *, 0);
	struct wake_origin origin = {};

	if (!waking_matters(child, &origin))
		return 0;
	send_waking(ctx, child->pid, &origin);
	return send_wakeup(ctx, child, true);
}

/* A thread that moves while it is woken is on no queue, and its wake-up names the new CPU. */
PROGRAM(wait_migrate, sched_migrate_task, EVENT_BIT(WAIT_MIGRATE), .never_preempted = true)
{
	struct task_struct *task = ARGUMENT(struct task_struct *, 0);
	struct event event;

	if (!is_followed(task) || !is_runnable(task) ||
	    !event_begin_about(&event, address_of(task), EVENT_WAIT_MIGRATE,
			       EVENT_WAIT_MIGRATE_FIELDS))
		return 0;
	event_set(&event, MIGRATE_TARGET_CPU, ARGUMENT(__u32, 1));
	return event_send(ctx, &event);
}

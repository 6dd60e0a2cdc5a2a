/* What the programs for scheduling and for waiting share: a thread's state, and its events. */
#pragma once

#include "capture/bpf/programs/context.h"
#include "capture/bpf/programs/event.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct sched_entity {
	unsigned char sched_delayed;
	struct sched_entity *parent;
	struct cfs_rq *cfs_rq;
};

struct task_struct___sched {
	unsigned int __state;
	unsigned int on_rq;
	unsigned int on_cpu;
	int prio;
	unsigned int in_iowait : 1;
	struct sched_entity se;
	bool throttled;
};

#pragma clang attribute pop

#define SCHED_OF(task) ((struct task_struct___sched *)(task))

/* Whether the thread's switches and wake-ups are recorded. */
static __always_inline bool is_followed(const struct task_struct *task)
{
	if (settings.neighbours && LOAD(shared.recorder_pid))
		return !is_ktrail(task);
	return in_scope(task);
}

/* Since 6.12 a thread that has gone to sleep may stay on its queue for a while. */
static __always_inline bool is_runnable(struct task_struct *task)
{
	if (bpf_core_field_exists(SCHED_OF(task)->se.sched_delayed) &&
	    SCHED_OF(task)->se.sched_delayed)
		return false;
	return SCHED_OF(task)->on_rq;
}

/* Starts a record with the tid of any thread, or counts it as lost and gives NULL. */
static __always_inline void *claim_about(struct claim *claim, __u64 task, __u32 size,
					 const __u32 kind, __u32 detail)
{
	__u32 tid = PEEK((struct task_struct *)task, pid);
	__u8 *state = thread_state(tid);
	void *record = NULL;

	if (state && (*state & THREAD_KNOWN || introduce_task(task)))
		record = ring_claim(claim, size, kind, tid, 0, detail);
	if (!record)
		ring_drop(1);
	return record;
}

/* As event_begin, for an event that is stamped with the thread at `task` and has no text. */
static __always_inline bool event_begin_about(struct event *event, __u64 task, const __u32 type,
					      const __u32 fields)
{
	event->detail = type;
	event->record = claim_about(&event->claim, task, sizeof(struct event_record) + fields * 8,
				    RECORD_EVENT, type);
	return event->record;
}

/* Fills in `blocking`. Gives the address of the struct file that the thread waits on, or 0. */
static __u64 describe_blocking(struct task_struct *task, struct blocking *blocking);
/* Sends the wait.state of a thread that `waker` wakes; with NULL, of one that is only looked at. */
static void send_sleeper(__u64 *ctx, struct task_struct *task, const struct wake_origin *waker);
/* Sends a wait.throttle if a limit on its group keeps this runnable thread from the CPU. */
static void check_throttle(__u64 *ctx, struct task_struct *task);

static __always_inline bool wait_stacks_wanted(void)
{
	return settings.event_user_stacks & EVENT_BIT(WAIT_STATE);
}

/* Has a thread that is woken from a long sleep send its user stack, by send_wait_stack, later. */
static void expect_wait_stack(struct task_struct *task);
int send_wait_stack(void);

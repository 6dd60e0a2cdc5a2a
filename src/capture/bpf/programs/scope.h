/*
 * Which threads are traced, and which of them the recorder knows.
 *
 * Records name a thread by its tid alone. Before the first one, and again after any drop, a
 * RECORD_TASK says who has that tid. So names and identities stay right whatever was lost.
 */
#pragma once

#include "capture/bpf/programs/program.h"

enum thread_state {
	THREAD_IN_SCOPE = 1,
	THREAD_ARMED = 2,  /* comes into scope when it calls exec */
	THREAD_KNOWN = 4,  /* the recorder has its identity and its name */
	THREAD_PAIRED = 8, /* the recorder has the entry of the call that it is in */

	THREAD_SCOPE_BITS = THREAD_IN_SCOPE | THREAD_ARMED,
	THREAD_STEADY = THREAD_IN_SCOPE | THREAD_KNOWN | THREAD_PAIRED,
};

/*
 * One byte of thread_state for each tid. It changes seldom, so its cache lines stay shared. Writes
 * are not atomic: a race costs at worst one more introduction.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, TID_LIMIT);
	__uint(max_entries, 1);
} threads SEC(".maps");

int describe_task(__u64 address, struct thread_facts *info);
int introduce_task(__u64 address);

#define PID_LEVELS_MAX 32
/* The id of a task's process in the pid namespace at that depth, or with PID_LEVELS_MAX its own. */
__u32 pid_at_level(__u64 task, __u32 level);

static __always_inline __u8 *thread_state(__u32 tid)
{
	__u32 zero = 0;
	__u8 *states = bpf_map_lookup_elem(&threads, &zero);

	return states ? states + (tid & (TID_LIMIT - 1)) : NULL;
}

static __always_inline bool is_recorder(const struct task_struct *task)
{
	return task->tgid == shared.recorder_pid;
}

static __always_inline bool state_in_scope(__u8 state, const struct task_struct *task)
{
	if (state & THREAD_IN_SCOPE)
		return true;
	return settings.whole_system && LOAD(shared.everyone) && !(state & THREAD_ARMED) &&
	       !is_recorder(task);
}

static __always_inline bool in_scope(const struct task_struct *task)
{
	__u8 *state = thread_state(task->pid);

	return state && state_in_scope(*state, task);
}

static __always_inline bool current_in_scope(void)
{
	return in_scope(bpf_get_current_task_btf());
}

/* The recorder, or its child that has yet to become the command. */
static __always_inline bool is_ktrail(const struct task_struct *task)
{
	__u8 *state = thread_state(task->pid);

	return is_recorder(task) || (state && *state & THREAD_ARMED);
}

static __always_inline void thread_forget(__u32 tid)
{
	__u8 *state = thread_state(tid);

	if (state && *state & ~THREAD_SCOPE_BITS)
		*state &= THREAD_SCOPE_BITS;
}

/* False if the recorder does not know the running thread and there is no room to tell it. */
static __always_inline bool current_is_known(__u32 tid)
{
	__u8 *state = thread_state(tid);

	return state && (*state & THREAD_KNOWN || introduce_task(bpf_get_current_task()));
}

/* Starts a record of the running thread, or gives NULL. `flags` may have RECORD_NO_TASK. */
static __always_inline void *task_claim(struct claim *claim, __u32 size, const __u32 kind,
					__u32 flags, __u32 detail)
{
	__u32 tid = bpf_get_current_task_btf()->pid;

	if (!(flags & RECORD_NO_TASK) && !current_is_known(tid))
		return NULL;
	return ring_claim(claim, size, kind, tid, flags, detail);
}

/* The same for the record of one event, which is counted if it is lost. */
static __always_inline void *event_claim(struct claim *claim, __u32 size, const __u32 kind,
					 __u32 flags, __u32 detail)
{
	void *record = task_claim(claim, size, kind, flags, detail);

	if (!record)
		ring_drop(1);
	return record;
}

/* The flags of an event that concerns the scope, whichever thread happens to be running. */
static __always_inline __u32 bystander_flags(void)
{
	return in_scope(bpf_get_current_task_btf()) ? 0 : RECORD_NO_TASK;
}

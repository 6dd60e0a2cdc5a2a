/* How a process ends, which its threads' own exit codes and signals do not say. */
#pragma once

#include "capture/bpf/exit_status.h"
#include "capture/bpf/programs/scope.h"

#define PF_SIGNALED 0x400
#define SIGKILL 9
#define SIGNAL_MASK 0x7f /* of a wait status */
#define SIGNAL_GROUP_EXIT 4
#define ENDED_SLOTS 256

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct sigpending {
	struct {
		unsigned long sig[1];
	} signal;
};

struct signal_struct___ending {
	atomic_t live;
	unsigned int flags;
	int group_exit_code;
	struct task_struct *group_exec_task;
	struct task_struct *curr_target;
	struct sigpending shared_pending;
};

struct task_struct___ending {
	struct signal_struct___ending *signal;
	struct sigpending pending;
};

#pragma clang attribute pop

static __always_inline struct signal_struct___ending *thread_group(struct task_struct *task)
{
	return PEEK((struct task_struct___ending *)task, signal);
}

/* The processes whose last thread was seen lately. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, __u64);
	__uint(max_entries, ENDED_SLOTS);
} ended_processes SEC(".maps");

/* For a thread that exits. Several may find the count at zero, and only one of them is told so. */
static __always_inline bool ends_process(struct task_struct *task)
{
	__u32 index = (__u32)PEEK(task, tgid) % ENDED_SLOTS;
	__u64 *slot = bpf_map_lookup_elem(&ended_processes, &index);
	__u64 process = mix(PEEK(PEEK(task, group_leader), start_time), PEEK(task, tgid));

	if (!slot || PEEK(thread_group(task), live.counter))
		return false;
	return __sync_lock_test_and_set(slot, process) != process;
}

/* What wait() will say of the process. */
static __always_inline __u32 process_status(struct task_struct *task)
{
	struct signal_struct___ending *group = thread_group(task);

	if (PEEK(group, flags) & SIGNAL_GROUP_EXIT)
		return PEEK(group, group_exit_code);
	return PEEK(PEEK(task, group_leader), exit_code);
}

static __always_inline bool is_pending(struct sigpending *pending, __u32 number)
{
	return peek(&pending->signal, 8) >> (number - 1) & 1;
}

/*
 * The kernel ends threads by pretending that each has taken a SIGKILL: when another calls exit or
 * exec, and when a signal without a handler kills the process. Gives the signal that the thread
 * has truly taken, or 0. One that was sent to the whole process counts for a single thread.
 */
static __always_inline __u32 signal_behind_kill(struct task_struct *task)
{
	struct signal_struct___ending *group = thread_group(task);
	struct task_struct *taker = PEEK(task, group_leader);
	__u32 number = PEEK(group, group_exit_code) & SIGNAL_MASK;

	if (!(PEEK(group, flags) & SIGNAL_GROUP_EXIT))
		return PEEK(group, group_exec_task) ? 0 : SIGKILL;
	if (!number || number == SIGKILL ||
	    is_pending(&((struct task_struct___ending *)task)->pending, number))
		return number;
	if (PEEK(taker, flags) & PF_EXITING && !(PEEK(taker, flags) & PF_SIGNALED))
		taker = PEEK(group, curr_target);
	return taker == task && is_pending(&group->shared_pending, number) ? number : 0;
}

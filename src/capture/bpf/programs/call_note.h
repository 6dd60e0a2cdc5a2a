/* What a thread's last system call leaves behind, so that its return can be checked against it. */
#pragma once

#include "capture/bpf/programs/scope.h"

#define CALL_NOTES 8192

/* Threads share notes by their tid, so each half says whose it is. */
struct call_note {
	__u64 returned_thread; /* it has a seccomp filter, and is between two calls */

	__u32 tid;
	__u32 uncounted; /* the entry could not read the iovecs */
	__u64 file;      /* whose own position the call uses; or 0 */
	__s64 position;  /* at the entry */
} __attribute__((aligned(CACHE_LINE)));

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct call_note);
	__uint(max_entries, CALL_NOTES);
} call_notes SEC(".maps");

static __always_inline struct call_note *call_note_of(const struct task_struct *task)
{
	__u32 index = (__u32)task->pid % CALL_NOTES;

	return bpf_map_lookup_elem(&call_notes, &index);
}

static __always_inline struct call_note *note_if_filtered(const struct task_struct *task)
{
	if (!bpf_core_field_exists(task->seccomp.mode) || !task->seccomp.mode)
		return NULL;
	return call_note_of(task);
}

static __always_inline void note_call_entered(const struct task_struct *task)
{
	struct call_note *note = note_if_filtered(task);

	if (note)
		note->returned_thread = 0;
}

/*
 * Notes a return, and says whether it is the second in a row. seccomp runs before sys_enter, so
 * that is all that shows of a call which it denies.
 */
static __always_inline bool note_call_returned(const struct task_struct *task)
{
	struct call_note *note = note_if_filtered(task);
	__u64 thread;

	if (!note)
		return false;
	thread = bpf_get_current_task() ^ task->start_time;
	if (note->returned_thread == thread)
		return true;
	note->returned_thread = thread;
	return false;
}

/*
 * Whether the entry of a read or a write lacked its count, or has the wrong offset. The entry comes
 * before the lock on the position, so another user of the same open file may have gone first.
 */
static __always_inline bool entry_fell_short(const struct task_struct *task, __s64 ret)
{
	struct call_note *note = call_note_of(task);

	if (!note || note->tid != task->pid)
		return false;
	if (note->uncounted)
		return true;
	return note->file &&
	       PEEK((struct file *)note->file, f_pos) != note->position + (ret > 0 ? ret : 0);
}

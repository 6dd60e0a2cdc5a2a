/* The life of threads: these programs keep the scope up to date, so they always run. */
#include "capture/bpf/programs/arguments.h"
#include "capture/bpf/programs/cgroup.h"
#include "capture/bpf/programs/ending.h"
#include "capture/bpf/programs/exec_name.h"

/* Sends an event of the running thread about the thread at `address`. */
static __always_inline struct task_record *
claim_task_event(struct claim *claim, __u32 extra, const __u32 kind, __u64 address, __u32 detail)
{
	struct task_record *record;

	if (!send_cgroup(cgroup_of(address))) {
		ring_drop(1);
		return NULL;
	}
	record = event_claim(claim, sizeof(*record) + extra, kind, bystander_flags(), detail);
	if (record)
		describe_task(address, &record->task);
	return record;
}

static __always_inline bool inherits_scope(struct task_struct *parent, struct task_struct *child)
{
	if (settings.chosen_cgroups)
		return scope_by_cgroup(address_of(child));
	if (!settings.descendants && child->tgid != parent->tgid)
		return false;
	/* While the scope is being found, a process's first thread is marked before the others. */
	return in_scope(parent) || (!is_recorder(parent) && in_scope(parent->group_leader));
}

/* Not sched_process_fork, which does not fire for the worker threads of io_uring. */
PROGRAM(process_fork, task_newtask, PROCESS_EVENTS, .order = ATTACH_MIDDLE)
{
	struct task_struct *parent = bpf_get_current_task_btf();
	struct task_struct *child = ARGUMENT(struct task_struct *, 0);
	__u8 *state = thread_state(child->pid);
	struct claim claim;

	if (!state)
		return 0;
	if (!inherits_scope(parent, child)) {
		*state = 0;
		return 0;
	}
	*state = THREAD_IN_SCOPE;
	if (!claim_task_event(&claim, 0, RECORD_FORK, address_of(child), 0))
		return 0;
	ring_commit(ctx, &claim);
	*state = THREAD_STEADY;
	return 0;
}

PROGRAM(process_exec, sched_process_exec, PROCESS_EVENTS)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct linux_binprm *binary = ARGUMENT(struct linux_binprm *, 2);
	struct name_source name = { .text = (__u64)PEEK(binary, filename), .in_kernel = true };
	__u8 *state = thread_state(task->pid);
	struct task_record *record;
	struct claim claim;

	if (!state)
		return 0;
	if (*state & THREAD_ARMED)
		*state = settings.chosen_cgroups ? scope_by_cgroup(address_of(task))
						 : THREAD_IN_SCOPE;
	if (!state_in_scope(*state, task))
		return 0;
	if (!prepare_exec_name(raw_argument(ctx, 2), &name)) {
		ring_drop(1);
		return 0;
	}
	if (settings.decode && !send_exec_argv()) {
		ring_drop(1);
		return 0;
	}
	record = claim_task_event(&claim, given_name_size(&name), RECORD_EXEC,
				  bpf_get_current_task(), ARGUMENT(__u32, 1));
	if (!record)
		return 0;
	copy_name((void *)(record + 1), &name);
	ring_commit(ctx, &claim);
	return 0;
}

/*
 * This fires before the name changes. Exec renames too, and has its own event: then, as for a
 * thread outside the scope, it is enough that the thread is introduced again.
 */
PROGRAM(process_rename, task_rename, PROCESS_EVENTS)
{
	struct task_struct *task = ARGUMENT(struct task_struct *, 0);
	struct task_record *record = NULL;
	struct claim claim;

	if (in_scope(task) && !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		record = claim_task_event(&claim, 0, RECORD_RENAME, address_of(task), 0);
	if (!record) {
		thread_forget(task->pid);
		return 0;
	}
	bpf_probe_read_kernel_str(record->task.comm, COMM_BYTES, ARGUMENT(const char *, 1));
	ring_commit(ctx, &claim);
	return 0;
}

PROGRAM(process_exit, sched_process_exit, PROCESS_EVENTS)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u8 *state = thread_state(task->pid);
	struct claim claim;

	if (!state)
		return 0;
	if (state_in_scope(*state, task)) {
		__u32 status = task->exit_code;

		if (ends_process((void *)bpf_get_current_task()))
			status = process_status((void *)bpf_get_current_task()) | EXIT_OF_PROCESS;
		if (claim_task_event(&claim, 0, RECORD_EXIT, bpf_get_current_task(), status))
			ring_commit(ctx, &claim);
	} else if (*state & THREAD_KNOWN) {
		/* No event, but the recorder may now forget this thread. */
		introduce_task(bpf_get_current_task());
	}
	thread_forget(task->pid);
	return 0;
}

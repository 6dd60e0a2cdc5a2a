/* Describing threads to the recorder, and finding the scope's threads at the start. */
#include "capture/bpf/programs/cgroup.h"

#define ANCESTORS_MAX 4096

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

/* From a pid in the recorder's namespace to its target_mode. The recorder sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, __u32);
	__uint(max_entries, 1);
} targets SEC(".maps");

/* An id in the pid namespace at that depth, or with PID_LEVELS_MAX its own; 0 if it has none. */
static __always_inline __u32 id_at_level(struct pid *pid, __u32 level)
{
	__u32 deepest = PEEK(pid, level);
	struct upid *upid = (void *)pid + bpf_core_field_offset(pid->numbers);

	if (level == PID_LEVELS_MAX)
		level = deepest;
	upid = (void *)upid + level * bpf_core_type_size(struct upid);
	return level <= deepest ? PEEK(upid, nr) : 0;
}

__noinline __u32 pid_at_level(__u64 task, __u32 level)
{
	return id_at_level(PEEK(PEEK((struct task_struct *)task, group_leader), thread_pid), level);
}

static __always_inline __u32 info_flags(struct task_struct *task, const struct thread_facts *info)
{
	__u32 kernel_flags = PEEK(task, flags);
	__u8 *state = thread_state(info->tid);
	__u32 flags = 0;

	if (state && *state & THREAD_ARMED)
		flags |= TASK_INFO_ARMED;
	else if (settings.whole_system ? info->pid != shared.recorder_pid
				       : state && *state & THREAD_IN_SCOPE)
		flags |= TASK_INFO_IN_SCOPE;
	if (kernel_flags & PF_EXITING)
		flags |= TASK_INFO_EXITING;
	if (kernel_flags & PF_KTHREAD)
		flags |= TASK_INFO_KERNEL;
	return flags;
}

__noinline int describe_task(__u64 address, struct thread_facts *info)
{
	struct task_struct *task = (void *)address;

	if (!info)
		return 0;
	info->address = address;
	info->start_ns = PEEK(task, start_time);
	info->tid = PEEK(task, pid);
	info->pid = PEEK(task, tgid);
	info->ppid = PEEK(PEEK(task, real_parent), tgid);
	info->ns_pid = pid_at_level(address, PID_LEVELS_MAX);
	info->ns_tid = id_at_level(PEEK(task, thread_pid), PID_LEVELS_MAX);
	info->ns_depth = PEEK(PEEK(task, thread_pid), level);
	info->cgroup_key = cgroup_path_key(cgroup_of(address));
	bpf_probe_read_kernel(info->comm, sizeof(info->comm), &task->comm);
	info->flags = info_flags(task, info);
	return 0;
}

/* Gives 0 if the ring is full. */
__noinline int introduce_task(__u64 address)
{
	__u32 tid = PEEK((struct task_struct *)address, pid), flags;
	struct task_record *record;
	struct claim claim;
	__u8 *state;

	if (!send_cgroup(cgroup_of(address)))
		return 0;
	record = ring_claim(&claim, sizeof(*record), RECORD_TASK, tid, 0, 0);
	if (!record)
		return 0;
	describe_task(address, &record->task);
	flags = record->task.flags;
	ring_seal(&claim);
	/* A thread that is exiting stays unknown, because its tid may pass on without a fork. */
	state = thread_state(tid);
	if (state && !(flags & TASK_INFO_EXITING))
		*state = (*state & THREAD_SCOPE_BITS) | THREAD_KNOWN |
			 (flags & TASK_INFO_IN_SCOPE ? THREAD_IN_SCOPE : 0);
	return 1;
}

struct ancestry {
	struct task_struct *task;
	__u32 level;
	__u32 mode;
};

static long check_ancestor(__u32 generation, struct ancestry *search)
{
	struct task_struct *task = search->task;
	__u32 pid = pid_at_level((__u64)task, search->level);
	__u32 *mode = bpf_map_lookup_elem(&targets, &pid);

	if (!pid || PEEK(task, tgid) == shared.recorder_pid)
		return 1;
	if (mode) {
		search->mode = *mode;
		return 1;
	}
	search->task = PEEK(task, real_parent);
	return 0;
}

/* The same for later rounds, when a target's pid may have passed on. */
static long check_ancestor_state(__u32 generation, struct ancestry *search)
{
	struct task_struct *task = search->task;
	__u8 *state = thread_state(PEEK(task, tgid));

	if (!state || !PEEK(task, tgid) || PEEK(task, tgid) == shared.recorder_pid)
		return 1;
	if (*state & THREAD_IN_SCOPE)
		search->mode = TARGET_NOW;
	search->task = PEEK(task, real_parent);
	return search->mode != 0;
}

/*
 * Makes up for process programs that the kernel skipped. A missed fork shows by the ancestors, a
 * missed exec by the kernel's count of them, and a missed rename once the thread is introduced.
 */
static __always_inline void mend_state(struct task_struct *task, struct ancestry *search,
				       __u8 *state)
{
	if (shared.names_doubted)
		thread_forget(task->pid);
	if (*state & THREAD_ARMED && task->self_exec_id != task->parent_exec_id)
		*state = THREAD_IN_SCOPE;
	if (*state & THREAD_SCOPE_BITS)
		search->mode = *state & THREAD_ARMED ? TARGET_AT_EXEC : TARGET_NOW;
	else
		bpf_loop(settings.descendants ? ANCESTORS_MAX : 1, check_ancestor_state, search, 0);
}

/*
 * Runs in the recorder, for each thread of its pid namespace. Puts the targets and their
 * descendants in scope, and writes a struct thread_facts for each thread that is.
 */
SEC("iter/task")
int find_scope(struct bpf_iter__task *ctx)
{
	struct task_struct *recorder = (void *)bpf_get_current_task();
	struct task_struct *task = ctx->task;
	struct ancestry search = {};
	struct thread_facts info = {};
	__u64 address;
	__u8 *state;

	shared.recorder_pid = PEEK(recorder, tgid);
	shared.recorder_level = PEEK(PEEK(recorder, thread_pid), level);
	shared.everyone = settings.whole_system;
	if (!task)
		shared.scope_found = true;
	if (!task || is_recorder(task))
		return 0;
	address = address_of(task);
	search.task = (void *)address;
	search.level = shared.recorder_level;
	state = thread_state(task->pid);
	if (!state)
		return 0;
	if (shared.scope_found)
		mend_state(task, &search, state);
	else
		bpf_loop(settings.descendants ? ANCESTORS_MAX : 1, check_ancestor, &search, 0);
	if (settings.chosen_cgroups && search.mode != TARGET_AT_EXEC) {
		search.mode = scope_by_cgroup(address) ? TARGET_NOW : 0;
		if (!search.mode && *state & THREAD_IN_SCOPE)
			*state &= ~THREAD_IN_SCOPE;
	}
	if (!search.mode && !settings.whole_system)
		return 0;
	*state |= search.mode == TARGET_AT_EXEC ? THREAD_ARMED : THREAD_IN_SCOPE;
	describe_task(address, &info);
	info.local_pid = pid_at_level(address, search.level);
	if (!shared.scope_found)
		note_found_cgroup(cgroup_of(address));
	bpf_seq_write(ctx->meta->seq, &info, sizeof(info));
	return 0;
}

/* Keeps the table of threads, and tells `tasks` of each change. */
#include "capture/bpf/threads.h"

#include "base/pointer_map.h"
#include "base/units.h"

/* An exiting thread is introduced again with each event, so forgetting it early is harmless. */
#define SWEEP_INTERVAL_NS NS_PER_S
/* Where threads end by the thousand, sweeps come sooner, so that memory does not follow the rate.
 */
#define EXITS_BEFORE_SWEEP 2048

void threads_free(struct threads *threads)
{
	MAP_EACH(entry, &threads->by_tid)
		free(pointer_in(entry->value));
	map_free(&threads->by_tid);
}

static struct thread *thread_at(struct threads *threads, uint32_t tid)
{
	uint64_t *value = map_at(&threads->by_tid, tid, 0);

	if (!*value)
		*value = (uintptr_t)NEW(struct thread);
	struct thread *thread = pointer_in(*value);

	thread->tid = tid;
	return threads->recent[tid % RECENT_THREADS] = thread;
}

struct thread *threads_look_up(struct threads *threads, uint32_t tid)
{
	struct thread *thread = thread_at(threads, tid);

	if (!thread->task_info && tid)
		thread->task_info = tasks_current(threads->tasks, (int32_t)tid, 0);
	return thread;
}

/* A thread that calls exec takes the tid and the start time of its process's first thread. */
static bool take_over_leader(struct threads *threads, struct thread *leader,
			     const struct thread_facts *info, int64_t time)
{
	if (info->tid != info->pid || leader->start_ns != info->start_ns)
		return false;
	MAP_EACH(entry, &threads->by_tid) {
		struct thread *caller = pointer_in(entry->value);

		if (caller->address != info->address || caller->exit_time)
			continue;
		tasks_move(threads->tasks, time, (int32_t)caller->tid, (int32_t)info->tid);
		leader->call = caller->call;
		caller->address = 0;
		caller->exit_time = time;
		return true;
	}
	return false;
}

/* Whether `tasks` has this very thread under its tid. */
static bool is_known(struct threads *threads, struct thread *thread,
		     const struct thread_facts *info, int64_t time)
{
	if (thread->address)
		return (thread->address == info->address && thread->start_ns == info->start_ns) ||
		       take_over_leader(threads, thread, info, time);
	task_info_id swept = tasks_find(threads->tasks, (int32_t)info->tid);

	return info->flags & TASK_INFO_EXITING && swept &&
	       trace_task_info(threads->trace, swept)->pid == (int32_t)info->pid;
}

struct thread *threads_introduce(struct threads *threads, const struct thread_facts *info,
				 string_id cgroup, int64_t time)
{
	struct thread *thread = thread_at(threads, info->tid);
	int32_t tid = (int32_t)info->tid;
	struct task_info facts = {
		.pid = (int32_t)info->pid,
		.tid = tid,
		.comm = name_in_field(threads->trace, info->comm, sizeof(info->comm)),
		.cgroup = cgroup,
		.inner_pid = info->ns_depth ? (int32_t)info->ns_pid : 0,
		.inner_tid = info->ns_depth ? (int32_t)info->ns_tid : 0,
	};

	thread->flags = info->flags;
	if (!tid)
		return thread;
	bool is_new = !is_known(threads, thread, info, time);

	thread->task_info = tasks_describe(threads->tasks, time, facts, is_new);
	if (is_new) {
		thread->call = (struct pending_call){ 0 };
		thread->exit_time = 0;
	}
	thread->address = info->address;
	thread->start_ns = info->start_ns;
	if (info->flags & TASK_INFO_EXITING && !thread->exit_time) {
		tasks_end(threads->tasks, time, tid);
		threads->exits++;
	}
	thread->exit_time = info->flags & TASK_INFO_EXITING ? time : 0;
	return thread;
}

void threads_sweep(struct threads *threads, int64_t time)
{
	if (time < saturating_add(threads->last_sweep, SWEEP_INTERVAL_NS) &&
	    threads->exits < MAX(EXITS_BEFORE_SWEEP, threads->by_tid.count / 4))
		return;
	struct map kept = { 0 };

	MAP_EACH(entry, &threads->by_tid) {
		struct thread *thread = pointer_in(entry->value);

		if (thread->exit_time && thread->exit_time < threads->last_sweep)
			free(thread);
		else
			*map_at(&kept, entry->key, 0) = entry->value;
	}
	map_free(&threads->by_tid);
	threads->by_tid = kept;
	memset(threads->recent, 0, sizeof(threads->recent));
	threads->last_sweep = time;
	threads->exits = 0;
}

void threads_keep(const struct threads *threads)
{
	MAP_EACH(entry, &threads->by_tid) {
		const struct thread *thread = pointer_in(entry->value);

		trace_keep_task_info(threads->trace, thread->task_info);
		trace_keep_name(threads->trace, thread->call.name);
		if (thread->call.has_file)
			trace_keep_name(threads->trace, thread->call.path);
	}
}

/* Process events, which also tell who each task is. */
#include <linux/sched.h>

#include "ftrace/mapping.h"

enum birth {
	BIRTH_NEWTASK = 1, /* sched_process_fork may yet say the same */
	BIRTH_COMPLETE
};

/* `born` also tells of a process, under its pid and this second key, whether it has threads. */
#define THREADS_KEY 1

enum threads {
	THREADS_UNKNOWN,
	THREADS_ONE,
	THREADS_SEVERAL,
};

/* Every row's first two fields: the task that it is about, and a name. */
enum {
	TID,
	NAME
};

static void note_threads(struct mapped *mapped, int32_t pid, enum threads threads)
{
	if (pid > 0)
		*map_at(&mapped->memory->born, (uint32_t)pid, THREADS_KEY) = threads;
}

/* A child is born in its parent's cgroup, unless clone3 is told another that no record names. */
static string_id cgroup_of_child(const struct mapped *mapped, const struct ftrace_record *record)
{
	if (mapped->fields[2] && mapped_number(mapped, record, 2) & CLONE_INTO_CGROUP)
		return STRING_EMPTY;
	return trace_task_info(mapped->context->trace, record->task_info)->cgroup;
}

/* `thread` is -1 if the record does not say. */
static void add_fork(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch,
		     int thread)
{
	const struct ftrace_context *context = mapped->context;
	int32_t child = mapped_tid(mapped, record, TID);
	int32_t group = trace_task_info(context->trace, record->task_info)->pid;
	int32_t pid = thread < 0 ? ID_UNKNOWN : thread ? group : child;

	note_threads(mapped, pid, thread ? THREADS_SEVERAL : THREADS_ONE);
	struct task_info facts = { 0, pid, child, mapped_name(mapped, record, NAME),
				   cgroup_of_child(mapped, record) };

	if (child > 0)
		tasks_describe(context->tasks, record->time, facts, true);
	if (!mapped_wanted(mapped))
		return;
	task_info_id task_info = mapped_task(mapped, record, child);
	struct row row = mapped_add(mapped, record, batch);

	row_set(row, FORK_CHILD, (uint64_t)child);
	row_set(row, FORK_CHILD_TASK, trace_task_info(context->trace, task_info)->task);
	if (pid != ID_UNKNOWN)
		row_set(row, FORK_CHILD_PID, (uint64_t)pid);
	if (thread >= 0)
		row_set(row, FORK_THREAD, (uint64_t)thread);
}

static bool new_task(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	*map_at(&mapped->memory->born, (uint32_t)mapped_tid(mapped, record, TID), 0) =
		BIRTH_NEWTASK;
	add_fork(mapped, record, batch, !!(mapped_number(mapped, record, 2) & CLONE_THREAD));
	return true;
}

static bool forked(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	uint64_t *birth =
		map_at(&mapped->memory->born, (uint32_t)mapped_tid(mapped, record, TID), 0);
	bool is_new = *birth != BIRTH_NEWTASK;

	*birth = BIRTH_COMPLETE;
	if (is_new)
		add_fork(mapped, record, batch, -1);
	return is_new;
}

/* The kernel names a task after the file that it runs. */
static string_id name_after(struct trace *trace, struct cursor path)
{
	const uint8_t *slash = memrchr(path.at, '/', cursor_left(&path));

	path.at = slash ? slash + 1 : path.at;
	return names_add(&trace->names, (const char *)path.at,
			 MIN(cursor_left(&path), FTRACE_COMM_SIZE - 1));
}

static bool executed(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	const struct ftrace_context *context = mapped->context;
	int32_t tid = mapped_tid(mapped, record, TID), old_tid = mapped_tid(mapped, record, 2);
	struct ftrace_record after = *record;

	note_threads(mapped, tid, THREADS_ONE);
	if (tid > 0) {
		tasks_move(context->tasks, record->time, old_tid > 0 ? old_tid : tid, tid);
		after.task_info = tasks_update(
			context->tasks, record->time, tid, tid,
			name_after(context->trace, ftrace_text(record, mapped->fields[NAME])));
	}
	if (!mapped_wanted(mapped))
		return true;
	struct row row = mapped_add(mapped, &after, batch);

	row_set(row, EXEC_PATH, mapped_name(mapped, record, NAME));
	if (old_tid > 0 && old_tid != tid)
		row_set(row, EXEC_OLD_TID, (uint64_t)old_tid);
	return true;
}

/* The name of the system call that the record's task is in, if the trace tells. */
static const char *call_of(struct mapped *mapped, const struct ftrace_record *record)
{
	const struct last_syscall *last = VECTOR_AT(mapped->memory->last_syscalls, record->cpu);
	const struct ftrace_abi *abi = &mapped->context->abi;

	if (!last->mapping || last->mapping->type != EVENT_SYSCALL_ENTRY ||
	    last->tid != record->tid)
		return NULL;
	const struct syscall *call =
		syscall_find(abi->arch, abi->long_size == 4 ? SYSCALL_ABI_32 : SYSCALL_ABI_64,
			     (int64_t)last->number);

	return call ? call->name : NULL;
}

/*
 * From Linux 6.14 to 6.18 the record does not say who is renamed. prctl and exec rename their
 * caller, but a write to /proc may rename any thread of its process.
 */
static bool renames_itself(struct mapped *mapped, const struct ftrace_record *record)
{
	int32_t pid = trace_task_info(mapped->context->trace, record->task_info)->pid;
	const uint64_t *threads = map_find(&mapped->memory->born, (uint32_t)pid, THREADS_KEY);
	const char *call = call_of(mapped, record);

	if (call && (!strcmp(call, "prctl") || !strncmp(call, "execve", strlen("execve"))))
		return true;
	if (threads)
		return *threads == THREADS_ONE;
	return !call && (pid == record->tid || pid == ID_UNKNOWN);
}

static int32_t renamed_tid(struct mapped *mapped, const struct ftrace_record *record)
{
	if (mapped->fields[TID])
		return mapped_tid(mapped, record, TID);
	if (renames_itself(mapped, record))
		return record->tid;
	uint64_t *told = map_at(&mapped->cache, 0, 0);

	if (!*told)
		trace_warn(mapped->context->trace,
			   "this kernel's task_rename does not say which thread is renamed, so "
			   "some threads may keep an old name (-e sched mends that)");
	*told = true;
	return ID_UNKNOWN;
}

static bool renamed(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	int32_t tid = renamed_tid(mapped, record);
	string_id name = mapped_name(mapped, record, NAME);

	if (tid > 0) {
		mapped_task(mapped, record, tid);
		tasks_update(mapped->context->tasks, record->time, tid, ID_UNKNOWN, name);
	}
	if (!mapped_wanted(mapped))
		return true;
	struct row row = mapped_add(mapped, record, batch);

	if (tid != ID_UNKNOWN)
		row_set(row, RENAME_TARGET_TID, (uint64_t)tid);
	row_set(row, RENAME_OLD_COMM, mapped_name(mapped, record, 2));
	row_set(row, RENAME_NEW_COMM, name);
	return true;
}

/* The record is no built-in event, and stays under its own name. */
static bool moved(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	bool unified = !mapped_number(mapped, record, 2);

	if (unified)
		tasks_set_cgroup(mapped->context->tasks, record->time,
				 mapped_tid(mapped, record, TID),
				 mapped_name(mapped, record, NAME));
	return false;
}

static bool exited(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	if (record->tid > 0)
		tasks_end(mapped->context->tasks, record->time, record->tid);
	map_remove(&mapped->memory->born, (uint32_t)record->tid, 0);
	map_remove(&mapped->memory->born, (uint32_t)record->tid, THREADS_KEY);
	if (mapped_wanted(mapped))
		mapped_add(mapped, record, batch);
	return true;
}

/* clang-format off */
const struct mapping task_mappings[] = {
	{ EVENT_PROCESS_FORK, "task", "task_newtask", new_task, { "pid", "comm", "clone_flags" },
	  MAPPING_ALWAYS },
	{ EVENT_PROCESS_FORK, "sched", "sched_process_fork", forked, { "child_pid", "child_comm" },
	  MAPPING_ALWAYS | MAPPING_UNLISTED },
	{ EVENT_PROCESS_EXEC, "sched", "sched_process_exec", executed,
	  { "pid", "filename", "?old_pid" }, MAPPING_ALWAYS },
	{ EVENT_PROCESS_RENAME, "task", "task_rename", renamed, { "?pid", "newcomm", "oldcomm" },
	  MAPPING_ALWAYS },
	{ EVENT_PROCESS_FORK, "cgroup", "cgroup_attach_task", moved, { "pid", "dst_path", "dst_root" },
	  MAPPING_ALWAYS | MAPPING_OPTIONAL },
	{ EVENT_PROCESS_EXIT, "sched", "sched_process_exit", exited, { 0 }, MAPPING_ALWAYS },
	{ 0 },
};
/* clang-format on */

/* The life of threads. */
#include "capture/bpf/decoder.h"

#include <sys/wait.h>

#include "capture/process_facts.h"

static const struct task_info *info_of(const struct record *record)
{
	return &((const struct task_record *)record)->task;
}

static struct thread *introduce(struct decoder *decoder, const struct record *record)
{
	return threads_introduce(&decoder->threads, info_of(record), decoder->time);
}

/* Records of the thread may have been dropped, so the next return need not end its file call. */
void decode_task(struct decoder *decoder, const struct record *record)
{
	struct thread *thread = introduce(decoder, record);

	if (thread->call.shape & CALL_FILE_ROLES)
		thread->call = (struct pending_call){ 0 };
}

void decode_fork(struct decoder *decoder, const struct record *record)
{
	const struct task_info *child = info_of(record);
	actor_id parent = decoder_actor(decoder, record), actor = introduce(decoder, record)->actor;

	if (!decoder_wants(decoder, EVENT_PROCESS_FORK))
		return;
	struct row row = decoder_add(decoder, record, EVENT_PROCESS_FORK, parent);

	row_set(row, FORK_CHILD, child->tid);
	row_set(row, FORK_CHILD_PID, child->pid);
	row_set(row, FORK_CHILD_TASK, trace_actor(decoder->trace, actor)->task);
	row_set(row, FORK_THREAD, child->tid != child->pid);
	row_set(row, FORK_NS_PID, child->ns_pid);
}

void decode_exec(struct decoder *decoder, const struct record *record)
{
	const struct task_info *task = info_of(record);
	const struct given_name *name = (const void *)(task + 1);
	actor_id actor = introduce(decoder, record)->actor;

	if (!decoder_wants(decoder, EVENT_PROCESS_EXEC))
		return;
	struct row row = decoder_add(decoder, record, EVENT_PROCESS_EXEC, actor);

	row_set_name(row, EXEC_PATH,
		     paths_resolve(&decoder->paths, decoder->ring, name,
				   record_bytes_from(record, name->text)));
	row_set(row, EXEC_PPID, task->ppid);
	row_set_name(row, EXEC_CGROUP,
		     paths_find(&decoder->paths, decoder->ring, task->cgroup_key));
	row_set(row, EXEC_NS_PID, task->ns_pid);
	if (record->detail != task->tid)
		row_set(row, EXEC_OLD_TID, record->detail);
}

void decode_rename(struct decoder *decoder, const struct record *record)
{
	const struct task_info *target = info_of(record);
	actor_id renamer = decoder_actor(decoder, record);
	actor_id before = tasks_find(decoder->threads.tasks, (int32_t)target->tid);
	actor_id after = introduce(decoder, record)->actor;
	const struct actor *old = trace_actor(decoder->trace, before);

	if (!decoder_wants(decoder, EVENT_PROCESS_RENAME))
		return;
	struct row row = decoder_add(decoder, record, EVENT_PROCESS_RENAME, renamer);

	row_set(row, RENAME_TARGET_TID, target->tid);
	if (old->task == trace_actor(decoder->trace, after)->task)
		row_set(row, RENAME_OLD_COMM, old->comm);
	row_set(row, RENAME_NEW_COMM,
		name_in_field(decoder->trace, target->comm, sizeof(target->comm)));
}

void decode_exit(struct decoder *decoder, const struct record *record)
{
	actor_id actor = introduce(decoder, record)->actor;
	int status = (int)record->detail;

	if (!decoder_wants(decoder, EVENT_PROCESS_EXIT))
		return;
	struct row row = decoder_add(decoder, record, EVENT_PROCESS_EXIT, actor);

	if (WIFSIGNALED(status))
		row_set(row, EXIT_SIGNAL, (uint64_t)WTERMSIG(status));
	else
		row_set(row, EXIT_CODE, (uint64_t)WEXITSTATUS(status));
}

void decode_snapshot(struct decoder *decoder, const struct task_info *info)
{
	actor_id actor = threads_introduce(&decoder->threads, info, decoder->time)->actor;

	if (!decoder_wants(decoder, EVENT_PROCESS_SNAPSHOT))
		return;
	struct row row = batch_add(decoder->batch, EVENT_PROCESS_SNAPSHOT, decoder->time,
				   CPU_UNKNOWN, actor);

	row_set(row, SNAPSHOT_PPID, info->ppid);
	row_set(row, SNAPSHOT_NS_PID, info->ns_pid);
	row_set_name(row, SNAPSHOT_PATH, process_program(decoder->trace, (pid_t)info->local_pid));
	row_set_name(row, SNAPSHOT_CGROUP, process_cgroup(decoder->trace, (pid_t)info->local_pid));
}

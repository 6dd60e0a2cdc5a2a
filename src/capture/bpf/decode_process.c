/* The life of threads. */
#include "capture/bpf/decoder.h"

#include <sys/wait.h>

#include "capture/bpf/counters.h"
#include "capture/bpf/exit_status.h"
#include "capture/process_facts.h"

static const struct thread_facts *info_of(const struct record *record)
{
	return &((const struct task_record *)record)->task;
}

static struct thread *introduce(struct decoder *decoder, const struct record *record)
{
	const struct thread_facts *info = info_of(record);
	string_id cgroup = paths_find(&decoder->paths, decoder->ring, info->cgroup_key);

	return threads_introduce(&decoder->threads, info, cgroup, decoder->time);
}

/* Records of the thread may have been dropped, so the next return need not end its file call. */
void decode_task(struct decoder *decoder, const struct record *record)
{
	struct thread *thread = introduce(decoder, record);

	if (record->detail == TASK_MOVED)
		return;
	thread->began_at = 0;
	if (thread->call.shape & CALL_FILE_ROLES)
		thread->call = (struct pending_call){ 0 };
}

void decode_fork(struct decoder *decoder, const struct record *record)
{
	const struct thread_facts *child = info_of(record);
	task_info_id parent = decoder_task_info(decoder, record),
		     task_info = introduce(decoder, record)->task_info;

	if (!decoder_wants(decoder, EVENT_PROCESS_FORK))
		return;
	struct row row = decoder_add(decoder, record, EVENT_PROCESS_FORK, parent);

	row_set(row, FORK_CHILD, child->tid);
	row_set(row, FORK_CHILD_PID, child->pid);
	row_set(row, FORK_CHILD_TASK, trace_task_info(decoder->trace, task_info)->task);
	row_set(row, FORK_THREAD, child->tid != child->pid);
	row_set(row, FORK_NS_PID, child->ns_pid);
}

void decode_exec(struct decoder *decoder, const struct record *record)
{
	counters_end_thread(decoder, record->detail);
	const struct thread_facts *task = info_of(record);
	const struct given_name *name = (const void *)(task + 1);
	task_info_id task_info = introduce(decoder, record)->task_info;

	if (!decoder_wants(decoder, EVENT_PROCESS_EXEC))
		return;
	struct row row = decoder_add(decoder, record, EVENT_PROCESS_EXEC, task_info);

	row_set_name(row, EXEC_PATH,
		     paths_resolve(&decoder->paths, decoder->ring, name,
				   record_bytes_from(record, name->text)));
	row_set(row, EXEC_PPID, task->ppid);
	row_set_name(row, EXEC_CGROUP, trace_task_info(decoder->trace, task_info)->cgroup);
	row_set(row, EXEC_NS_PID, task->ns_pid);
	if (record->detail != task->tid)
		row_set(row, EXEC_OLD_TID, record->detail);
	arguments_attach(decoder, record, EVENT_PROCESS_EXEC, row);
}

void decode_rename(struct decoder *decoder, const struct record *record)
{
	const struct thread_facts *target = info_of(record);
	task_info_id renamer = decoder_task_info(decoder, record);
	task_info_id before = tasks_find(decoder->threads.tasks, (int32_t)target->tid);
	task_info_id after = introduce(decoder, record)->task_info;
	const struct task_info *old = trace_task_info(decoder->trace, before);

	if (!decoder_wants(decoder, EVENT_PROCESS_RENAME))
		return;
	struct row row = decoder_add(decoder, record, EVENT_PROCESS_RENAME, renamer);

	row_set(row, RENAME_TARGET_TID, target->tid);
	if (old->task == trace_task_info(decoder->trace, after)->task)
		row_set(row, RENAME_OLD_COMM, old->comm);
	row_set(row, RENAME_NEW_COMM,
		name_in_field(decoder->trace, target->comm, sizeof(target->comm)));
}

void decode_exit(struct decoder *decoder, const struct record *record)
{
	counters_end_thread(decoder, info_of(record)->tid);
	task_info_id task_info = introduce(decoder, record)->task_info;
	int status = (int)(record->detail & ~EXIT_OF_PROCESS);

	if (!decoder_wants(decoder, EVENT_PROCESS_EXIT))
		return;
	struct row row = decoder_add(decoder, record, EVENT_PROCESS_EXIT, task_info);

	row_set(row, EXIT_THREAD, !(record->detail & EXIT_OF_PROCESS));
	if (WIFSIGNALED(status))
		row_set(row, EXIT_SIGNAL, (uint64_t)WTERMSIG(status));
	else
		row_set(row, EXIT_CODE, (uint64_t)WEXITSTATUS(status));
}

void decode_snapshot(struct decoder *decoder, const struct thread_facts *info, string_id cgroup)
{
	task_info_id task_info =
		threads_introduce(&decoder->threads, info, cgroup, decoder->time)->task_info;

	if (!decoder_wants(decoder, EVENT_PROCESS_SNAPSHOT))
		return;
	struct row row = batch_add(decoder->batch, EVENT_PROCESS_SNAPSHOT, decoder->time,
				   CPU_UNKNOWN, task_info);

	row_set(row, SNAPSHOT_PPID, info->ppid);
	row_set(row, SNAPSHOT_NS_PID, info->ns_pid);
	row_set_name(row, SNAPSHOT_PATH, process_program(decoder->trace, (pid_t)info->local_pid));
	row_set_name(row, SNAPSHOT_CGROUP, trace_task_info(decoder->trace, task_info)->cgroup);
}

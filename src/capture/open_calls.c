/*
 * /proc is read while the capture runs, so a thread may have left its call, or entered another, in
 * between. Then the engine has seen that, and its word counts.
 */
#include "capture/open_calls.h"

#include "base/units.h"
#include "capture/inspect/process.h"
#include "capture/kept_calls.h"

static void add_entry(struct open_calls *calls, int32_t tid, const struct thread_call *call,
		      struct decoded_call *decoded)
{
	struct row row =
		batch_add(calls->entries, EVENT_SYSCALL_ENTRY, 0, CPU_UNKNOWN, TASK_INFO_NONE);

	*VECTOR_ADD(calls->tids) = tid;
	row_set(row, SYSCALL_NAME, call->name);
	for (unsigned i = 0; i < call->arguments.count; i++)
		row_set(row, SYSCALL_ARG0 + i, call->arguments.values[i]);
	row_set(row, ENTRY_BEGAN_EARLIER, true);
	if (decoded)
		decoded_store(decoded, calls->entries, row, EVENT_SYSCALL_ENTRY);
}

/* One that is stopped, or traced, has left the call that its registers tell of. */
static bool sleeps(struct inspector *inspector, pid_t tid)
{
	const char *stat = inspect_file(inspector, tid, "stat");
	const char *name_end = stat ? strrchr(stat, ')') : NULL;

	return name_end && name_end[1] && (name_end[2] == 'S' || name_end[2] == 'D');
}

/*
 * On the whole system, nearly all of them would be idle threads that nobody asked about. And where
 * the kernel keeps calls by their outcome, a return may go untold, and the call would seem to hang.
 */
static bool are_wanted(const struct capture_plan *plan)
{
	return plan->scope == SCOPE_TASKS && !plan->request->command &&
	       !choice_needs_return(&plan->request->calls) &&
	       plan->events & EVENT_BIT(SYSCALL_ENTRY) && plan->events & EVENT_BIT(SYSCALL_RETURN);
}

void open_calls_read(struct open_calls *calls, const struct capture_plan *plan)
{
	struct trace *trace = plan->trace;
	bool decode = plan->request->decode;
	AUTO_VALUE(inspector_free) struct inspector inspector = { trace };
	AUTO_VALUE(decoded_free) struct decoded_call decoded = { trace };
	struct thread_call call;

	if (!are_wanted(plan))
		return;
	calls->entries = batch_create(trace);
	for (size_t i = 0; i < calls->threads.count; i++) {
		pid_t tid = calls->threads.items[i].local_tid;

		if (!inspect_call(&inspector, tid, &call) || !call.name || !sleeps(&inspector, tid))
			continue;
		if (decode)
			inspect_arguments(&inspector, tid, &call, &decoded);
		add_entry(calls, calls->threads.items[i].tid, &call, decode ? &decoded : NULL);
	}
	calls->read_at = monotonic_ns();
}

static void note_moves(struct open_calls *calls, const struct batch *batch)
{
	for (uint32_t i = 0; i < batch->count && batch->time[i] <= calls->read_at; i++) {
		type_id type = batch->type[i];

		if (type == EVENT_SYSCALL_ENTRY || type == EVENT_SYSCALL_RETURN ||
		    type == EVENT_PROCESS_EXIT)
			map_at(&calls->moved,
			       (uint32_t)trace_task_info(batch->trace, batch->task_info[i])->tid,
			       0);
		/* Any of them may have returned unseen. */
		if (type == EVENT_TRACE_LOST)
			calls->tids.count = 0;
	}
}

void open_calls_deliver(struct open_calls *calls, struct tasks *tasks, struct batch *batch,
			int64_t limit)
{
	if (!calls->entries)
		return;
	note_moves(calls, batch);
	if (limit <= calls->read_at)
		return;
	for (uint32_t i = 0; i < calls->tids.count; i++) {
		int32_t tid = calls->tids.items[i];

		if (map_find(&calls->moved, (uint32_t)tid, 0))
			continue;
		calls->entries->time[i] = calls->read_at;
		calls->entries->task_info[i] = tasks_at(tasks, tid, CPU_UNKNOWN, calls->read_at);
		batch_copy(batch, calls->entries, i);
	}
	batch_sort(batch, 0);
	open_calls_free(calls);
}

void open_calls_keep(const struct open_calls *calls)
{
	if (calls->entries)
		batch_keep(calls->entries);
}

void open_calls_free(struct open_calls *calls)
{
	if (calls->entries)
		batch_destroy(TAKE(calls->entries));
	VECTOR_FREE(calls->threads);
	VECTOR_FREE(calls->tids);
	map_free(&calls->moved);
}

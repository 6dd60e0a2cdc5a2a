/*
 * A fork settles a pid: it belongs from then on if its parent did, and stays when it is orphaned.
 * A process that was there before the trace is known only by its parent's pid, and snapshots come
 * in no useful order, so its line is followed upwards when it is asked about.
 */
#include "select/family.h"

#include "select/subject.h"

/* Ends the walk in a damaged trace, where parents may form a circle. */
#define GENERATIONS_MAX 256

struct family {
	const struct ranges *ancestors;
	struct map forked;  /* the pids that members have forked */
	struct map parents; /* by pid, where no fork was seen */
	struct map tasks;   /* the members */
};

struct family *family_create(const struct ranges *ancestors)
{
	struct family *family = NEW(struct family);

	family->ancestors = ancestors;
	return family;
}

void family_destroy(struct family *family)
{
	map_free(&family->forked);
	map_free(&family->parents);
	map_free(&family->tasks);
	free(family);
}

void family_want(struct trace *trace)
{
	trace_want(trace, EVENT_PROCESS_SNAPSHOT, BIT(SNAPSHOT_PPID));
	trace_want(trace, EVENT_PROCESS_EXEC, BIT(EXEC_PPID));
	trace_want(trace, EVENT_PROCESS_FORK, BIT(FORK_CHILD) | BIT(FORK_CHILD_PID));
	trace->since = TIME_MIN;
}

static bool has_pid(const struct family *family, uint64_t pid)
{
	for (int generation = 0; generation < GENERATIONS_MAX; generation++) {
		if (ranges_hold(family->ancestors, pid) || map_find(&family->forked, pid, 0))
			return true;
		const uint64_t *parent = map_find(&family->parents, pid, 0);

		if (!parent)
			break;
		pid = *parent;
	}
	return false;
}

bool family_has(struct family *family, const struct task_info *task_info)
{
	if (map_find(&family->tasks, task_info->task, 0))
		return true;
	if (!task_info->task || !has_pid(family, (uint64_t)subject_pid(task_info)))
		return false;
	map_at(&family->tasks, task_info->task, 0);
	return true;
}

size_t family_size(const struct family *family)
{
	return family->tasks.count;
}

static void follow_fork(struct family *family, const struct task_info *parent, struct row row)
{
	uint64_t child = row_get(row, row_has(row, FORK_CHILD_PID) ? FORK_CHILD_PID : FORK_CHILD);

	if (child == (uint64_t)subject_pid(parent))
		return;
	map_remove(&family->parents, child, 0);
	if (family_has(family, parent))
		map_at(&family->forked, child, 0);
	else
		map_remove(&family->forked, child, 0);
}

bool family_follow(struct family *family, const struct batch *batch, uint32_t event)
{
	const struct task_info *task_info = trace_task_info(batch->trace, batch->task_info[event]);
	uint64_t pid = (uint64_t)subject_pid(task_info);
	struct row row = batch_row(batch, event);
	type_id type = batch->type[event];
	unsigned field = type == EVENT_PROCESS_EXEC ? EXEC_PPID : SNAPSHOT_PPID;

	if (type == EVENT_PROCESS_FORK)
		follow_fork(family, task_info, row);
	if ((type != EVENT_PROCESS_SNAPSHOT && type != EVENT_PROCESS_EXEC) ||
	    !row_has(row, field) || has_pid(family, pid))
		return false;
	*map_at(&family->parents, pid, 0) = row_value(row, field);
	return has_pid(family, pid);
}

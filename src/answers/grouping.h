/* --by: which tasks share a row, and what that row is called. */
#pragma once

#include "event/trace.h"

/* In the order of grouping_names. */
enum grouping_key {
	GROUP_BY_TASK,
	GROUP_BY_PID, /* two processes that had the same pid stay apart */
	GROUP_BY_COMM,
	GROUP_BY_CGROUP,
};

extern const char *const grouping_names[]; /* ends in NULL */

/*
 * It knows the tasks that the trace holds now, so make it when the rows are complete. With
 * `parts_by_name`, a task or a process is another group after a rename or a move to another cgroup.
 */
struct task_groups *task_groups_create(const struct trace *trace, enum grouping_key by,
				       bool parts_by_name);
void task_groups_destroy(struct task_groups *groups);
DEFINE_AUTO(task_groups_destroy, struct task_groups)

/* Stands for the group: the first of its members that was asked about. */
task_info_id task_groups_first(struct task_groups *groups, task_info_id member);
/* What holds for the whole group; the rest is unknown. A process has its main thread's name. */
struct task_info task_groups_describe(const struct task_groups *groups, task_info_id member);
/* The same, with the name and cgroup of the latest of the members that were asked about. */
struct task_info task_groups_as_of_last(struct task_groups *groups, task_info_id member);
/* Whether text has the column `key`, such as "tid". `filled` says that some row has a value. */
bool grouping_shows(enum grouping_key by, const char *key, bool filled);

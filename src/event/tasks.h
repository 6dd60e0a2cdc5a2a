/*
 * Knows which task a thread id meant, and its name, at a given time. A source tells it of forks,
 * renames and exits in time order, and stamps its events with the task_infos that it gets back.
 */
#pragma once

#include "event/trace.h"

struct tasks *tasks_create(struct trace *trace);
void tasks_destroy(struct tasks *tasks);
DEFINE_AUTO(tasks_destroy, struct tasks)

/* Gives the readable name of what a cgroup holds. Without one, tasks are in no cgroup at all. */
typedef string_id container_namer(void *context, string_id cgroup);
void tasks_know_cgroups(struct tasks *tasks, container_namer *name, void *context);
string_id tasks_container(const struct tasks *tasks, string_id cgroup);

/*
 * Who `tid` is now. One that is not known becomes a new task without pid or name. Each CPU's
 * idle task is a task of its own with tid 0, which is all that `cpu` is for.
 */
task_info_id tasks_current(struct tasks *tasks, int32_t tid, unsigned cpu);
/* The same, but TASK_INFO_NONE if it is not known. */
task_info_id tasks_find(const struct tasks *tasks, int32_t tid);
/* Like tasks_current, for a source that runs a little behind the one that tells the changes. */
task_info_id tasks_at(struct tasks *tasks, int32_t tid, unsigned cpu, int64_t time);

/* A new task, whoever had the tid before. `pid` may be ID_UNKNOWN and `comm` STRING_EMPTY. */
task_info_id tasks_begin(struct tasks *tasks, int64_t time, int32_t tid, int32_t pid,
			 string_id comm);
/* The same task with a pid or a name that is new. ID_UNKNOWN and STRING_EMPTY change nothing. */
task_info_id tasks_update(struct tasks *tasks, int64_t time, int32_t tid, int32_t pid,
			  string_id comm);
/*
 * All that is known of a task now, as a new one or as the one that has this tid. Its number and
 * its container are filled in, and what is left empty stays as it was.
 */
task_info_id tasks_describe(struct tasks *tasks, int64_t time, struct task_info facts, bool is_new);
/* Moves a thread to another cgroup, and if it is the first of its process, the others too. */
void tasks_set_cgroup(struct tasks *tasks, int64_t time, int32_t tid, string_id cgroup);
/* A thread that calls exec takes over its leader's tid, and stays the same task. */
task_info_id tasks_move(struct tasks *tasks, int64_t time, int32_t old_tid, int32_t new_tid);
/* A task still runs for a moment after its exit, so this only allows it to be forgotten later. */
void tasks_end(struct tasks *tasks, int64_t time, int32_t tid);

/* Nobody will ask about earlier times: drops old names, and tasks that ended long before. */
void tasks_forget_before(struct tasks *tasks, int64_t time);
/* Marks what it holds for trace_sweep. */
void tasks_keep(const struct tasks *tasks);

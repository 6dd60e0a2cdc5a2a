/* Maps thread ids to task_infos, with a short history of changes. */
#include "event/tasks.h"

#include <stdio.h>

#include "base/units.h"

/* Long enough for a dying task to close its files and be switched out. */
#define AFTERLIFE_NS (60 * NS_PER_S)
/* Where tasks end by the thousand, only this many get that long. */
#define AFTERLIVES_MAX 4096

/* Until `time`, the tid meant `before`. An exit is noted with the task that ended. */
struct change {
	int64_t time;
	int32_t tid;
	task_info_id before;
	uint64_t previous; /* the number of the tid's change before this one, or 0 */
};

struct log {
	VECTOR(struct change) entries;
	size_t first;     /* entries before it are dead */
	uint64_t dropped; /* entry i has the number dropped + i + 1 */
};

struct tasks {
	struct trace *trace;
	struct map current, last_change;
	VECTOR(task_info_id) idle;
	struct log changes, exits;
	uint64_t count;
	container_namer *name_container;
	void *namer_context;
};

struct tasks *tasks_create(struct trace *trace)
{
	struct tasks *tasks = NEW(struct tasks);

	tasks->trace = trace;
	return tasks;
}

void tasks_destroy(struct tasks *tasks)
{
	map_free(&tasks->current);
	map_free(&tasks->last_change);
	VECTOR_FREE(tasks->idle);
	VECTOR_FREE(tasks->changes.entries);
	VECTOR_FREE(tasks->exits.entries);
	free(tasks);
}

task_info_id tasks_find(const struct tasks *tasks, int32_t tid)
{
	const uint64_t *task_info = map_find(&tasks->current, (uint32_t)tid, 0);

	return task_info ? (task_info_id)*task_info : TASK_INFO_NONE;
}

static task_info_id idle_task(struct tasks *tasks, unsigned cpu)
{
	task_info_id *idle = VECTOR_AT(tasks->idle, MIN(cpu, CPUS_MAX));

	if (!*idle) {
		char name[24] = "swapper";

		if (cpu < CPUS_MAX)
			snprintf(name, sizeof(name), "swapper/%u", cpu);
		*idle = trace_add_task_info(tasks->trace, ++tasks->count, 0, 0,
					    trace_name(tasks->trace, name));
	}
	return *idle;
}

task_info_id tasks_current(struct tasks *tasks, int32_t tid, unsigned cpu)
{
	if (tid <= 0)
		return tid ? TASK_INFO_NONE : idle_task(tasks, cpu);
	task_info_id task_info = tasks_find(tasks, tid);

	return task_info ? task_info : tasks_begin(tasks, TIME_MIN, tid, ID_UNKNOWN, STRING_EMPTY);
}

task_info_id tasks_at(struct tasks *tasks, int32_t tid, unsigned cpu, int64_t time)
{
	task_info_id task_info = tasks_current(tasks, tid, cpu);
	const uint64_t *last = map_find(&tasks->last_change, (uint32_t)tid, 0);
	const struct log *log = &tasks->changes;

	for (uint64_t number = last ? *last : 0; number > log->dropped + log->first;) {
		const struct change *change = &log->entries.items[number - log->dropped - 1];

		if (change->time <= time)
			break;
		task_info = change->before;
		number = change->previous;
	}
	return task_info;
}

static task_info_id become(struct tasks *tasks, int64_t time, struct task_info task_info)
{
	task_info_id before = tasks_find(tasks, task_info.tid);
	task_info_id id = trace_intern_task_info(tasks->trace, &task_info);

	trace_renew_task_info(tasks->trace, id);
	if (before && before != id && tasks->trace->info.live) {
		uint64_t *last = map_at(&tasks->last_change, (uint32_t)task_info.tid, 0);

		*VECTOR_ADD(tasks->changes.entries) =
			(struct change){ time, task_info.tid, before, *last };
		*last = tasks->changes.dropped + tasks->changes.entries.count;
	}
	*map_at(&tasks->current, (uint32_t)task_info.tid, 0) = id;
	return id;
}

task_info_id tasks_begin(struct tasks *tasks, int64_t time, int32_t tid, int32_t pid,
			 string_id comm)
{
	return become(tasks, time, (struct task_info){ ++tasks->count, pid, tid, comm });
}

task_info_id tasks_update(struct tasks *tasks, int64_t time, int32_t tid, int32_t pid,
			  string_id comm)
{
	task_info_id id = tasks_find(tasks, tid);

	if (!id)
		return tasks_begin(tasks, time, tid, pid, comm);
	struct task_info task_info = *trace_task_info(tasks->trace, id);

	if ((pid == ID_UNKNOWN || pid == task_info.pid) && (!comm || comm == task_info.comm))
		return id;
	task_info.pid = pid == ID_UNKNOWN ? task_info.pid : pid;
	task_info.comm = comm ? comm : task_info.comm;
	return become(tasks, time, task_info);
}

void tasks_know_cgroups(struct tasks *tasks, container_namer *name, void *context)
{
	tasks->name_container = name;
	tasks->namer_context = context;
}

string_id tasks_container(const struct tasks *tasks, string_id cgroup)
{
	if (!cgroup || !tasks->name_container)
		return STRING_EMPTY;
	return tasks->name_container(tasks->namer_context, cgroup);
}

/* A name is looked up only for a new group, since its container may be gone by now. */
static void put_in_cgroup(const struct tasks *tasks, struct task_info *task_info, string_id cgroup)
{
	if (!tasks->name_container || cgroup == task_info->cgroup)
		return;
	task_info->cgroup = cgroup;
	task_info->container = tasks_container(tasks, cgroup);
}

task_info_id tasks_describe(struct tasks *tasks, int64_t time, struct task_info facts, bool is_new)
{
	task_info_id known = is_new ? TASK_INFO_NONE : tasks_find(tasks, facts.tid);
	struct task_info task_info = *trace_task_info(tasks->trace, known);

	if (!known)
		task_info.task = ++tasks->count;
	task_info.tid = facts.tid;
	if (facts.pid != ID_UNKNOWN)
		task_info.pid = facts.pid;
	if (facts.comm)
		task_info.comm = facts.comm;
	if (facts.cgroup)
		put_in_cgroup(tasks, &task_info, facts.cgroup);
	if (facts.inner_pid) {
		task_info.inner_pid = facts.inner_pid;
		task_info.inner_tid = facts.inner_tid;
	}
	return become(tasks, time, task_info);
}

void tasks_set_cgroup(struct tasks *tasks, int64_t time, int32_t tid, string_id cgroup)
{
	VECTOR(task_info_id) moved = { 0 };

	MAP_EACH(entry, &tasks->current) {
		const struct task_info *task_info =
			trace_task_info(tasks->trace, (task_info_id)entry->value);

		if (task_info->tid == tid || task_info->pid == tid)
			*VECTOR_ADD(moved) = (task_info_id)entry->value;
	}
	for (size_t i = 0; i < moved.count; i++) {
		struct task_info task_info = *trace_task_info(tasks->trace, moved.items[i]);

		put_in_cgroup(tasks, &task_info, cgroup);
		become(tasks, time, task_info);
	}
	VECTOR_FREE(moved);
}

task_info_id tasks_move(struct tasks *tasks, int64_t time, int32_t old_tid, int32_t new_tid)
{
	task_info_id id = tasks_find(tasks, old_tid);

	if (!id || old_tid == new_tid)
		return tasks_update(tasks, time, new_tid, new_tid, STRING_EMPTY);
	struct task_info task_info = *trace_task_info(tasks->trace, id);

	tasks_end(tasks, time, old_tid);
	task_info.tid = task_info.pid = new_tid;
	task_info.inner_tid = task_info.inner_pid;
	return become(tasks, time, task_info);
}

void tasks_end(struct tasks *tasks, int64_t time, int32_t tid)
{
	task_info_id task_info = tasks_find(tasks, tid);

	if (task_info && tasks->trace->info.live)
		*VECTOR_ADD(tasks->exits.entries) = (struct change){ time, tid, task_info, 0 };
}

/* The oldest entry if it is before `time`, which is then dead. */
static bool log_pop(struct log *log, int64_t time, struct change *change)
{
	if (log->first < log->entries.count && log->entries.items[log->first].time < time) {
		*change = log->entries.items[log->first++];
		return true;
	}
	if (log->first > log->entries.count / 2) {
		log->entries.count -= log->first;
		memmove(log->entries.items, log->entries.items + log->first,
			log->entries.count * sizeof(*change));
		log->dropped += log->first;
		log->first = 0;
	}
	return false;
}

/* The tasks that ended before the time that this gives are forgotten. */
static int64_t afterlives_end(const struct log *exits, int64_t time)
{
	if (exits->entries.count - exits->first > AFTERLIVES_MAX)
		return time;
	return saturating_add(time, -AFTERLIFE_NS);
}

void tasks_forget_before(struct tasks *tasks, int64_t time)
{
	struct change old;

	while (log_pop(&tasks->changes, time, &old)) {
		const uint64_t *last = map_find(&tasks->last_change, (uint32_t)old.tid, 0);

		if (last && *last <= tasks->changes.dropped + tasks->changes.first)
			map_remove(&tasks->last_change, (uint32_t)old.tid, 0);
	}
	while (log_pop(&tasks->exits, afterlives_end(&tasks->exits, time), &old))
		if (trace_task_info(tasks->trace, tasks_find(tasks, old.tid))->task ==
		    trace_task_info(tasks->trace, old.before)->task)
			map_remove(&tasks->current, (uint32_t)old.tid, 0);
}

static void log_keep(struct trace *trace, const struct log *log)
{
	for (size_t i = log->first; i < log->entries.count; i++)
		trace_keep_task_info(trace, log->entries.items[i].before);
}

void tasks_keep(const struct tasks *tasks)
{
	MAP_EACH(entry, &tasks->current)
		trace_keep_task_info(tasks->trace, (task_info_id)entry->value);
	for (size_t cpu = 0; cpu < tasks->idle.count; cpu++)
		trace_keep_task_info(tasks->trace, tasks->idle.items[cpu]);
	log_keep(tasks->trace, &tasks->changes);
	log_keep(tasks->trace, &tasks->exits);
}

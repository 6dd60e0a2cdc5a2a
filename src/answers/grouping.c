/* Puts tasks into groups. */
#include "answers/grouping.h"

#include "base/search.h"

const char *const grouping_names[] = { "task", "pid", "comm", "cgroup", NULL };

struct member {
	bool known;
	task_info_id first;  /* of its group */
	task_info_id latest; /* in a group's first: the member that its task had last */
};

struct task_groups {
	const struct trace *trace;
	enum grouping_key by;
	bool parts_by_name;
	VECTOR(struct task_info) leaders; /* main threads, by pid and then by age */
	struct map firsts;                /* a group, to its first member + 1 */
	VECTOR(struct member) members;    /* by task_info_id, those that were asked about */
};

static int compare_leaders(const void *a, const void *b)
{
	const struct task_info *left = a, *right = b;

	if (left->pid != right->pid)
		return COMPARE(left->pid, right->pid);
	if (left->task != right->task)
		return COMPARE(left->task, right->task);
	return COMPARE(left->serial, right->serial);
}

/* Of the processes that have other threads. The rest need no search. */
static void list_leaders(struct task_groups *groups)
{
	const struct task_info *all = groups->trace->task_infos.items;
	size_t count = groups->trace->task_infos.count;
	AUTO_VALUE(map_free) struct map threaded = { 0 };

	for (size_t id = 0; id < count; id++)
		if (all[id].pid != all[id].tid)
			map_at(&threaded, (uint32_t)all[id].pid, 0);
	for (size_t id = 0; id < count; id++)
		if (all[id].task && all[id].pid > 0 && all[id].pid == all[id].tid &&
		    map_find(&threaded, (uint32_t)all[id].pid, 0))
			*VECTOR_ADD(groups->leaders) = all[id];
	VECTOR_SORT(groups->leaders, compare_leaders);
}

struct task_groups *task_groups_create(const struct trace *trace, enum grouping_key by,
				       bool parts_by_name)
{
	struct task_groups *groups = NEW(struct task_groups);

	*groups = (struct task_groups){ trace, by, parts_by_name };
	if (by == GROUP_BY_PID)
		list_leaders(groups);
	return groups;
}

void task_groups_destroy(struct task_groups *groups)
{
	VECTOR_FREE(groups->leaders);
	map_free(&groups->firsts);
	VECTOR_FREE(groups->members);
	free(groups);
}

/* The last of the main threads that come no later than this pid and task, or NULL. */
static const struct task_info *last_leader_until(const struct task_groups *groups, int32_t pid,
						 uint64_t task)
{
	const struct task_info bound = { .task = task, .pid = pid, .serial = UINT64_MAX };
	const struct task_info *leaders = groups->leaders.items;
	size_t count =
		COUNT_WHILE(groups->leaders.count, i, compare_leaders(&leaders[i], &bound) < 0);

	return count && leaders[count - 1].pid == pid ? &leaders[count - 1] : NULL;
}

/*
 * Tasks are numbered as they appear, so a thread is of the youngest main thread with its pid that
 * is older than itself. One that was running when the trace began may also appear before it.
 */
static const struct task_info *leader_of(const struct task_groups *groups,
					 const struct task_info *task)
{
	if (task->pid == task->tid)
		return task;
	const struct task_info *leader = last_leader_until(groups, task->pid, task->task);

	if (leader)
		return leader;
	leader = last_leader_until(groups, task->pid, UINT64_MAX);
	while (leader && leader > groups->leaders.items && leader[-1].pid == task->pid &&
	       leader[-1].task != leader->task)
		leader--;
	return leader;
}

struct task_info task_groups_describe(const struct task_groups *groups, task_info_id member)
{
	const struct task_info *task = trace_task_info(groups->trace, member);
	struct task_info group = { .pid = ID_UNKNOWN, .tid = ID_UNKNOWN };

	/* A thread whose process is not known stands alone. */
	if (groups->by == GROUP_BY_TASK || (groups->by == GROUP_BY_PID && task->pid == ID_UNKNOWN))
		return *task;
	if (groups->by == GROUP_BY_COMM) {
		group.comm = task->comm;
		return group;
	}
	group.cgroup = task->cgroup;
	group.container = task->container;
	if (groups->by == GROUP_BY_PID) {
		const struct task_info *leader = leader_of(groups, task);

		group.pid = task->pid;
		group.comm = leader ? leader->comm : task->comm;
	}
	return group;
}

static task_info_id find_first(struct task_groups *groups, task_info_id member)
{
	struct task_info group = task_groups_describe(groups, member);
	bool by_name = groups->parts_by_name || groups->by > GROUP_BY_PID;
	uint64_t number = group.task;

	if (groups->by == GROUP_BY_PID && !group.task) {
		const struct task_info *leader =
			leader_of(groups, trace_task_info(groups->trace, member));

		/* Without a main thread the pid must do, and the threads' names part nothing. */
		number = leader && group.pid > 0 ? leader->task : BIT(63) | (uint32_t)group.pid;
		by_name &= leader != NULL;
	}
	uint64_t name = by_name ? (uint64_t)group.comm << 32 | group.cgroup : 0;
	uint64_t *first = map_at(&groups->firsts, number, name);

	if (!*first)
		*first = (uint64_t)member + 1;
	return (task_info_id)(*first - 1);
}

task_info_id task_groups_first(struct task_groups *groups, task_info_id member)
{
	if (VECTOR_AT(groups->members, member)->known)
		return groups->members.items[member].first;
	task_info_id first = find_first(groups, member);
	struct member *members = groups->members.items;

	members[member] = (struct member){ true, first, member };
	if (trace_task_info(groups->trace, member)->serial >
	    trace_task_info(groups->trace, members[first].latest)->serial)
		members[first].latest = member;
	return first;
}

struct task_info task_groups_as_of_last(struct task_groups *groups, task_info_id member)
{
	task_info_id first = task_groups_first(groups, member);
	struct task_info group = task_groups_describe(groups, member);
	struct task_info last = task_groups_describe(groups, groups->members.items[first].latest);

	if (last.comm)
		group.comm = last.comm;
	if (last.cgroup) {
		group.cgroup = last.cgroup;
		group.container = last.container;
	}
	return group;
}

bool grouping_shows(enum grouping_key by, const char *key, bool filled)
{
	if (!strcmp(key, "comm"))
		return by != GROUP_BY_CGROUP;
	if (!strcmp(key, "pid"))
		return by <= GROUP_BY_PID;
	if (!strcmp(key, "tid"))
		return by == GROUP_BY_TASK || filled;
	if (!strcmp(key, "cgroup"))
		return by == GROUP_BY_CGROUP;
	return !strcmp(key, "container") && by == GROUP_BY_CGROUP && filled;
}

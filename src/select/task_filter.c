/* Judges a task_info, and remembers which of the user's words ever found a task. */
#include "select/task_filter.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/suggest.h"
#include "select/cgroup_names.h"
#include "select/family.h"
#include "select/ranges.h"
#include "select/subject.h"

/* What one word of an option has met. */
struct finding {
	bool found;
	bool cut;        /* --comm: it has matched a name that the kernel has cut short */
	int32_t process; /* -p: it is a thread of this process; or 0 */
};

struct task_filter {
	struct trace *trace;
	const struct selection *selection;
	struct ranges pids, tids;
	struct family *family; /* with --descendants */
	struct finding *by_pid, *by_tid, *by_comm, *by_cgroup;
	bool any_cgroup;
};

struct task_filter *task_filter_create(struct trace *trace, const struct selection *selection,
				       struct error *err)
{
	AUTO(task_filter_destroy) struct task_filter *filter = NEW(struct task_filter);

	filter->trace = trace;
	filter->selection = selection;
	if (ranges_parse(&filter->pids, &selection->pids, "--pid", err) < 0 ||
	    ranges_parse(&filter->tids, &selection->tids, "--tid", err) < 0)
		return NULL;
	if (selection->descendants && selection->pids.count)
		filter->family = family_create(&filter->pids);
	filter->by_pid = NEW_ARRAY(struct finding, selection->pids.count);
	filter->by_tid = NEW_ARRAY(struct finding, selection->tids.count);
	filter->by_comm = NEW_ARRAY(struct finding, selection->comms.count);
	filter->by_cgroup = NEW_ARRAY(struct finding, selection->cgroups.count);
	return TAKE(filter);
}

void task_filter_destroy(struct task_filter *filter)
{
	if (filter->family)
		family_destroy(filter->family);
	VECTOR_FREE(filter->pids.all);
	VECTOR_FREE(filter->tids.all);
	free(filter->by_pid);
	free(filter->by_tid);
	free(filter->by_comm);
	free(filter->by_cgroup);
	free(filter);
}

void task_filter_start(struct task_filter *filter)
{
	if (filter->family)
		family_want(filter->trace);
}

static bool has_id(const struct ranges *ranges, struct finding *findings, int32_t id)
{
	bool any = !ranges->all.count;

	for (size_t i = 0; i < ranges->all.count; i++)
		if (range_holds(ranges->all.items[i], (uint64_t)id))
			any = findings[i].found = true;
	return any;
}

static bool has_pid(struct task_filter *filter, const struct task_info *subject)
{
	if (has_id(&filter->pids, filter->by_pid, subject_pid(subject)))
		return true;
	for (size_t i = 0; i < filter->pids.all.count; i++)
		if (range_holds(filter->pids.all.items[i], (uint64_t)subject->tid))
			filter->by_pid[i].process = subject->pid;
	return filter->family && family_has(filter->family, subject);
}

static bool has_comm(struct task_filter *filter, const struct task_info *subject)
{
	const struct words *names = &filter->selection->comms;
	const char *comm = trace_string(filter->trace, subject->comm)->text;
	bool any = !names->count;

	for (size_t i = 0; subject->comm && i < names->count; i++) {
		struct finding *finding = &filter->by_comm[i];

		if (!strcmp(names->items[i], comm) || !fnmatch(names->items[i], comm, 0))
			any = finding->found = true;
		else if (comm_is_cut_from(comm, names->items[i]))
			any = finding->found = finding->cut = true;
	}
	return any;
}

static bool has_cgroup(struct task_filter *filter, const struct task_info *subject)
{
	const struct words *groups = &filter->selection->cgroups;
	const char *path = trace_string(filter->trace, subject->cgroup)->text;
	const char *container = trace_string(filter->trace, subject->container)->text;
	bool any = !groups->count;

	if (subject->cgroup)
		filter->any_cgroup = true;
	for (size_t i = 0; subject->cgroup && i < groups->count; i++)
		if (cgroup_is_named(groups->items[i], path, container))
			any = filter->by_cgroup[i].found = true;
	return any;
}

/* Every option has its say, so that none is blamed for what another has left out. */
bool task_filter_passes(struct task_filter *filter, task_info_id id)
{
	const struct task_info *subject = trace_task_info(filter->trace, id);
	bool pid = has_pid(filter, subject);
	bool tid = has_id(&filter->tids, filter->by_tid, subject->tid);
	bool comm = has_comm(filter, subject);
	bool cgroup = has_cgroup(filter, subject);

	return pid && tid && comm && cgroup;
}

bool task_filter_follow(struct task_filter *filter, const struct batch *batch, uint32_t event)
{
	return filter->family && family_follow(filter->family, batch, event);
}

static void explain_ids(const struct task_filter *filter, const char *span)
{
	const struct selection *selection = filter->selection;

	for (size_t i = 0; i < selection->pids.count; i++) {
		const struct finding *finding = &filter->by_pid[i];
		const char *pid = selection->pids.items[i];

		if (finding->found || (filter->family && family_size(filter->family)))
			continue;
		if (finding->process)
			trace_warn(filter->trace,
				   "-p %s: that is a thread of process %" PRId32
				   " (use --tid %s, or -p %" PRId32 ")",
				   pid, finding->process, pid, finding->process);
		else
			trace_warn(filter->trace,
				   "-p %s: no events of such a process were found in %s (ktrail "
				   "summary lists "
				   "its tasks)",
				   pid, span);
	}
	for (size_t i = 0; i < selection->tids.count; i++)
		if (!filter->by_tid[i].found)
			trace_warn(filter->trace,
				   "--tid %s: no events of such a thread were found in %s",
				   selection->tids.items[i], span);
}

static void explain_comm(const struct task_filter *filter, const char *name,
			 const struct finding *finding, const char *span)
{
	struct trace *trace = filter->trace;
	struct suggestions near = { .wanted = name };
	struct error hint;
	bool any_cut = false;

	if (finding->cut)
		trace_warn(trace,
			   "--comm %s: the kernel keeps %d bytes of a name, so that is '%.*s'",
			   name, COMM_BYTES, COMM_BYTES, name);
	if (finding->found)
		return;
	for (size_t id = 0; id < trace->task_infos.count; id++) {
		const struct string *comm = trace_string(trace, trace->task_infos.items[id].comm);

		if (comm->length)
			suggest(&near, comm->text);
		if (comm->length == COMM_BYTES)
			any_cut = true;
	}
	error_set(&hint, "--comm %s: no events of a task of that name were found in %s", name,
		  span);
	if (any_cut)
		error_append(&hint, ", where names are cut to %d bytes", COMM_BYTES);
	suggestions_append(&near, &hint);
	trace_warn(trace, "%s", hint.text);
}

static void explain_cgroup(const struct task_filter *filter, const char *group, const char *span)
{
	struct trace *trace = filter->trace;
	struct suggestions near = { .wanted = group };
	struct error hint;

	if (!filter->any_cgroup) {
		trace_warn(trace,
			   "--cgroup %s: no event that was found in %s says which cgroup it is of",
			   group, span);
		return;
	}
	for (size_t id = 0; id < trace->task_infos.count; id++) {
		const struct task_info *task_info = &trace->task_infos.items[id];
		string_id name = *group == '/' ? task_info->cgroup : task_info->container;

		if (name)
			suggest(&near, trace_string(trace, name)->text);
	}
	error_set(&hint, "--cgroup %s: no events of such a group were found in %s", group, span);
	suggestions_append(&near, &hint);
	trace_warn(trace, "%s", hint.text);
}

void task_filter_explain(struct task_filter *filter)
{
	const struct selection *selection = filter->selection;
	const char *span = selection_has_window(selection) ? "that time" : "this trace";

	/* A task whose events were not asked for is there all the same. */
	for (size_t id = 0; id < filter->trace->task_infos.count; id++)
		task_filter_passes(filter, (task_info_id)id);
	explain_ids(filter, span);
	for (size_t i = 0; i < selection->comms.count; i++)
		explain_comm(filter, selection->comms.items[i], &filter->by_comm[i], span);
	for (size_t i = 0; i < selection->cgroups.count; i++)
		if (!filter->by_cgroup[i].found)
			explain_cgroup(filter, selection->cgroups.items[i], span);
}

/* Takes the most telling kind of time that a trace has. */
#include "export/profiles/profile.h"

#include "base/units.h"
#include "event/wakeup.h"

static const struct {
	enum flame_graph graph;
	const char *measure, *meaning;
} choices[] = {
	{ FLAME_WAITS, "off_cpu", "that threads spent off the CPU" },
	{ FLAME_FUNCTION_TIME, "kernel_time", "in kernel functions" },
	{ FLAME_CALL_TIME, "syscall_time",
	  "in system calls (record with -e wait for the time off the CPU)" },
};

/* Live, to ask is to capture: so it is the functions of -f, or else the waits. */
static uint64_t graphs_to_ask_for(struct export_job *job)
{
	const struct trace *trace = job->trace;
	uint64_t graphs = BIT(FLAME_WAITS) | BIT(FLAME_FUNCTION_TIME) | BIT(FLAME_CALL_TIME);

	if (trace->info.live) {
		job->want_events(job);
		if (!pipeline_delivers(job->pipeline, EVENT_FUNC_ENTRY))
			return graphs & ~BIT(FLAME_FUNCTION_TIME);
		if (!pipeline_delivers(job->pipeline, EVENT_SCHED_SWITCH))
			graphs = BIT(FLAME_FUNCTION_TIME);
	} else if (trace->info.surveyed && !trace_has_scheduling(trace)) {
		graphs &= ~BIT(FLAME_WAITS);
	}
	if (!trace->info.live || pipeline_delivers(job->pipeline, EVENT_FUNC_RETURN)) {
		pipeline_want(job->pipeline, EVENT_FUNC_ENTRY, 0);
		pipeline_want(job->pipeline, RESULT_CALLS, 0);
	}
	return graphs;
}

int profile_read(struct profile *profile, struct export_job *job, bool keep_frames,
		 struct error *err)
{
	struct flame_options options = { graphs_to_ask_for(job), .functions_by_task = true,
					 .keep_frames = keep_frames };
	struct batch *batch;
	int more;

	profile->flames = flames_create(job->pipeline, job->trace, options);
	while ((more = job->next(job, &batch, err)) > 0)
		flames_add(profile->flames, batch);
	if (more < 0)
		return -1;
	flames_finish(profile->flames);
	for (size_t i = 0; i < ARRAY_COUNT(choices); i++) {
		profile->tree = flames_tree(profile->flames, choices[i].graph);
		profile->measure = choices[i].measure;
		if (!profile->tree->total)
			continue;
		job->tell("the weights are nanoseconds, of %s %s",
			  duration_text((int64_t)profile->tree->total).text, choices[i].meaning);
		if (profile->tree->overflowed)
			job->tell("warning: there are too many different stacks, so some are cut "
				  "short");
		return 0;
	}
	return error_set(err,
			 "nothing that was selected has a time to weigh: record with -e wait, with "
			 "system calls, or with -f and --returns");
}

void profile_free(struct profile *profile)
{
	if (profile->flames)
		flames_destroy(profile->flames);
}

struct text profile_name(const struct trace *trace, const struct flame_node *node)
{
	const struct string *name = trace_string(trace, node->name);

	if (!name->length)
		return (struct text){ "[unknown]", strlen("[unknown]") };
	return (struct text){ name->text, name->length };
}

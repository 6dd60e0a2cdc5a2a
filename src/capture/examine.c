/*
 * `ktrail doctor`. It starts a real capture of every group of events, of a command that is never
 * let go, and reports the plan that came of it. So it cannot say yes to what a recording then
 * lacks.
 */
#include "capture/engine.h"

#define NO_GROUP                                                                                   \
	(FUNC_EVENTS | EVENT_BIT(TRACE_LOST) | EVENT_BIT(TRACE_OMITTED) | STORED_SPAN_EVENTS)

static struct capture_check check_group(const struct capture_plan *plan,
					const struct event_group *group)
{
	if (group->events & ~plan->engines[0]->events() & ~NEEDS_OWNERS)
		return (struct capture_check){ group->name, false,
					       "only the BPF engine has these" };
	for (size_t i = 0; i < plan->gaps.count; i++) {
		const struct plan_gap *gap = &plan->gaps.items[i];

		if (gap->group.events == group->events)
			return (struct capture_check){ group->name, false, gap->reason,
						       gap->remedy };
	}
	return (struct capture_check){ group->name, true, "a capture of these events starts" };
}

static void report_plan(const struct capture_plan *plan, capture_check_fn *report, void *context)
{
	const char *why = plan->passed_over.text;
	AUTO(free)
	char *engine = memory_format("recording uses the %s engine%s%s", plan->engines[0]->name,
				     *why ? ": " : "", why);

	report(context, &(struct capture_check){ "engine", true, engine });
	for (uint64_t left = (BIT(BUILTIN_EVENTS) - 1) & ~NO_GROUP; left;) {
		struct event_group group = plan_group(plan, left);
		struct capture_check check = check_group(plan, &group);

		report(context, &check);
		left &= ~group.events;
	}
}

static void try_capture(capture_check_fn *report, void *context)
{
	static char *const command[] = { "/proc/self/exe", NULL };
	static const struct capture_request request = { .command = command };
	AUTO(trace_destroy) struct trace *trace = trace_create();
	struct error err;
	AUTO(source_close) struct source *source = capture_open(trace, &request, &err);

	EACH_BIT(type, (BIT(BUILTIN_EVENTS) - 1) & ~NO_GROUP)
		trace_want(trace, (type_id)type, ALL_FIELDS);
	if (source && source_start(source, &err) == 0)
		report_plan(capture_plan_of(source), report, context);
	else
		report(context, &(struct capture_check){ "engine", false, err.text });
}

void capture_examine(capture_check_fn *report, void *context)
{
	const struct engine_ops *engines[ENGINES_MAX];

	try_capture(report, context);
	for (size_t i = 0, count = engines_ranked(engines); i < count; i++)
		engines[i]->examine(report, context);
}

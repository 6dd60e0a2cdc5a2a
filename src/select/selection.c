/* What can be said of a selection without any events. */
#include "select/selection.h"

#include "base/units.h"
#include "event/wall_clock.h"

bool selection_by_type_only(const struct selection *selection)
{
	return !selection_by_task(selection) && !selection_has_window(selection) &&
	       !selection_by_outcome(selection) && !selection->syscalls.count &&
	       !selection->devices.count && !selection->cpus.count && !selection->where;
}

bool selection_is_empty(const struct selection *selection)
{
	return !selection->events.count && selection_by_type_only(selection);
}

static int64_t edge(const struct trace *trace, int64_t offset, int64_t wall, int64_t otherwise)
{
	if (trace->info.start == TIME_MIN || (!offset && !wall))
		return otherwise;
	return wall ? trace_time_of_wall(trace, wall) : saturating_add(trace->info.start, offset);
}

struct window selection_window(const struct selection *selection, const struct trace *trace)
{
	struct window window = { edge(trace, selection->since_ns, selection->since_wall, TIME_MIN),
				 edge(trace, selection->until_ns, selection->until_wall,
				      TIME_MAX) };

	if (selection->within) {
		window.since = MAX(window.since, selection->within->since);
		window.until = MAX(MIN(window.until, selection->within->until), window.since);
	}
	return window;
}

static void describe_words(struct buffer *out, const char *option, const struct words *words)
{
	for (size_t i = 0; i < words->count; i++)
		buffer_printf(out, " %s %s", option, words->items[i]);
}

static void describe_time(struct buffer *out, const char *option, int64_t ns, int64_t wall)
{
	if (wall)
		buffer_printf(out, " %s '%s'", option, wall_text(wall).text);
	else if (ns)
		buffer_printf(out, " %s %s", option, duration_text(ns).text);
}

const char *selection_describe(const struct selection *selection, struct buffer *out)
{
	describe_words(out, "-e", &selection->events);
	describe_words(out, "-p", &selection->pids);
	if (selection->descendants && selection->pids.count)
		buffer_add_string(out, " --descendants");
	describe_words(out, "--tid", &selection->tids);
	describe_words(out, "--comm", &selection->comms);
	describe_words(out, "--cgroup", &selection->cgroups);
	describe_words(out, "-d", &selection->devices);
	describe_words(out, "--cpu", &selection->cpus);
	describe_words(out, "--syscall", &selection->syscalls);
	describe_time(out, "--slower-than", selection->slower_than_ns, 0);
	if (selection->failed)
		buffer_add_string(out, " --failed");
	describe_time(out, "--since", selection->since_ns, selection->since_wall);
	describe_time(out, "--until", selection->until_ns, selection->until_wall);
	if (selection->where)
		buffer_printf(out, " --where '%s'", selection->where);
	return out->size ? buffer_string(out) + 1 : NULL;
}

void selection_mark_trace(const struct selection *selection, struct trace *trace)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	const char *filters = selection_describe(selection, &text);

	/* Live, -e says what to record, as it does for `record`. */
	if (filters && !(trace->info.live && selection_by_type_only(selection)))
		trace_filtered(trace, filters);
}

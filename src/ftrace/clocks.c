/* Knows each trace clock's name and unit. */
#include "ftrace/clocks.h"

static const struct {
	const char *name;
	const char *counts; /* NULL for nanoseconds */
} clocks[] = {
	{ "local" },
	{ "global" },
	{ "counter", "events" },
	{ "uptime", "timer ticks" },
	{ "perf" },
	{ "mono" },
	{ "mono_raw" },
	{ "boot" },
	{ "tai" },
	{ "x86-tsc", "cycles" },
};

const char *ftrace_clock_name(uint64_t id)
{
	return id < ARRAY_COUNT(clocks) ? clocks[id].name : "unknown";
}

bool ftrace_clock_counts_ns(const char *name)
{
	for (size_t i = 0; i < ARRAY_COUNT(clocks); i++)
		if (!strcmp(clocks[i].name, name))
			return !clocks[i].counts;
	return false;
}

void ftrace_set_clock(struct trace *trace, const char *name)
{
	trace->info.clock = trace_copy_text(trace, name, strlen(name));
	for (size_t i = 0; i < ARRAY_COUNT(clocks); i++)
		if (clocks[i].counts && !strcmp(clocks[i].name, name))
			trace_warn(trace,
				   "the clock '%s' counts %s, which are shown as nanoseconds", name,
				   clocks[i].counts);
}

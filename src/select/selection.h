/* The filters that all readers share, as the user gave them. A selector applies them. */
#pragma once

#include "event/source.h"
#include "select/window.h"

/* A zeroed one lets everything through, and so does each empty list. */
struct selection {
	struct words events, pids, tids, comms, cgroups, devices, cpus, syscalls;
	bool descendants; /* of `pids` too */
	bool failed;
	int64_t slower_than_ns;
	const char *where;
	/* Each end of the window is counted from the trace's start or from 1970; 0 is no limit. */
	int64_t since_ns, until_ns, since_wall, until_wall;
	const struct window *within; /* a further limit, or NULL */
};

static inline bool selection_has_window(const struct selection *selection)
{
	return selection->since_ns || selection->until_ns || selection->since_wall ||
	       selection->until_wall || selection->within;
}

/* Whether it has -p, --tid, --comm or --cgroup. */
static inline bool selection_by_task(const struct selection *selection)
{
	return selection->pids.count || selection->tids.count || selection->comms.count ||
	       selection->cgroups.count;
}

/* Whether it asks how a call ended, which its entry cannot tell. */
static inline bool selection_by_outcome(const struct selection *selection)
{
	return selection->failed || selection->slower_than_ns;
}

/* Whether it has no filter but -e. */
bool selection_by_type_only(const struct selection *selection);
bool selection_is_empty(const struct selection *selection);
/* The window on the trace's clock, which is everything while the trace's start is unknown. */
struct window selection_window(const struct selection *selection, const struct trace *trace);
/* As options, so that nobody takes a part for the whole. Returns the text, or NULL if empty. */
const char *selection_describe(const struct selection *selection, struct buffer *out);
/* For a trace that is saved with only what is selected: puts the options in info.filtered. */
void selection_mark_trace(const struct selection *selection, struct trace *trace);

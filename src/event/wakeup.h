/*
 * What all sources and readers of wake-ups share. The kernel tells of one in two steps:
 * sched_waking says who, and sched_wakeup, perhaps on another CPU, says when. A source joins them.
 */
#pragma once

#include "event/batch.h"
#include "event/wake_context.h"

/* Facts of a recording. Whose scheduling it has: "tasks", "neighbours" or "system". */
#define FACT_SCOPE "scope"
/* It has all of -e wait. */
#define FACT_WAITS "waits"
/* Its short waits are summed, so it has spans in place of switches. */
#define FACT_SHORT_WAITS "short_waits"
/* The process that ran the traced command, as the recorder saw it. */
#define FACT_COMMAND_PID "command_pid"

/* Whether the trace has the switches of some threads only: a scope's, or those selected for a copy.
 */
static inline bool traces_only_members(const struct trace *trace)
{
	const char *scope = trace_fact(trace, FACT_SCOPE);

	if (trace->info.copy.scheduling)
		return true;
	return trace_fact(trace, "engine") && (!scope || !strcmp(scope, "tasks"));
}

/* Whether a surveyed trace has switches, or spans in their place. */
static inline bool trace_has_scheduling(const struct trace *trace)
{
	return trace_type(trace, EVENT_SCHED_SWITCH)->total || trace_fact(trace, FACT_SHORT_WAITS);
}

#define WAKING_SLOTS 2048

/* Who or what ended a sleep, or queued a work item. */
struct wake_source {
	enum wake_context context;
	task_info_id task; /* for CONTEXT_TASK; TASK_INFO_NONE if the trace does not name it */
	uint32_t device;   /* for CONTEXT_DISK, or 0 */
};

struct waking {
	int32_t target_tid; /* 0 for a free slot */
	string_id stack;
	struct wake_source waker, queuer;
	int64_t time, queued_at;
};

/* A zeroed one is empty. A waking that another pushes out leaves its wake-up without a context. */
struct wakings {
	struct waking *slots;
};

void wakings_add(struct wakings *wakings, const struct waking *waking);
/* Removes the waking of a thread, and gives it until the next is added; or NULL. */
const struct waking *wakings_take(struct wakings *wakings, int32_t target_tid);
/* Marks what it holds for trace_sweep. */
void wakings_keep(const struct wakings *wakings, struct trace *trace);
void wakings_free(struct wakings *wakings);

/* Fills in what a sched.wakeup at this time has from its waking. */
void wakeup_set_cause(struct trace *trace, struct row row, const struct waking *waking,
		      int64_t time);
/* Leaves CONTEXT_UNKNOWN absent. */
void row_set_context(struct trace *trace, struct row row, unsigned field,
		     enum wake_context context);
/* Fills in `waker_task` at `first`, and the `waker_tid` and `waker_comm` that follow it. */
void row_set_waker(const struct trace *trace, struct row row, unsigned first, task_info_id waker);

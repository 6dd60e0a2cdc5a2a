/*
 * The capture plan: whom to trace, which events, and with which engine.
 *
 * A request says what the user typed, and the trace's subscription what the consumer reads. The
 * plan works out what follows from the two, once, and the engines take it from here and decode
 * neither. They in turn note what this kernel cannot give, so the same plan tells the user what a
 * recording lacks and is what `ktrail doctor` prints.
 */
#pragma once

#include "capture/capture.h"
#include "capture/cgroups/chosen.h"
#include "capture/devices.h"

#define ENGINES_MAX 4

enum scope_kind {
	SCOPE_DEVICES, /* no task at all: only what reaches the devices */
	SCOPE_TASKS,   /* the targets, or the cgroups; devices narrow their block events */
	SCOPE_SYSTEM,
};

/* A process that the scope starts from. */
struct plan_target {
	pid_t pid;    /* as this process sees it */
	bool at_exec; /* the command, which is ktrail's own child until it calls exec */
};

/* Events that work or fail together: those whose names begin alike, or "owners". */
struct event_group {
	char name[32];
	uint64_t events;
};

/* A group of events that the capture has in part or not at all. */
struct plan_gap {
	struct event_group group;
	char reason[160];
	const char *remedy;
};

struct capture_plan {
	struct trace *trace;
	const struct capture_request *request;

	enum scope_kind scope;
	VECTOR(struct plan_target) targets;
	bool descendants; /* of the targets are in scope too */
	bool neighbours;  /* of SCOPE_TASKS: all others' scheduling and disk I/O is taken too */
	struct chosen_cgroups cgroups;
	struct containers containers;
	struct device_list devices; /* empty if every device counts */
	bool functions;             /* kernel functions are traced, or stop the capture */

	/* The engines that are left, the best first. That one has the built-in events. */
	const struct engine_ops *engines[ENGINES_MAX];
	size_t engine_count;
	struct error passed_over; /* why the best engine is not used; or empty */

	/* From plan_choose_events on. Masks of built-in events; `events` may have NEEDS_OWNERS. */
	uint64_t events, stacks, user_stacks;
	uint64_t buffer_bytes; /* for all CPUs and engines together */
	bool filters_calls;    /* by the request's `calls` */
	VECTOR(struct plan_gap) gaps;
};

/* Whether only the disk I/O that concerns the targets is taken. */
static inline bool plan_narrows_io(const struct capture_plan *plan)
{
	return plan->scope == SCOPE_TASKS && !plan->neighbours;
}

/* Settles the scope, and takes the best engine that is available. Free the plan on failure too. */
int plan_begin(struct capture_plan *plan, struct trace *trace,
	       const struct capture_request *request, struct error *err);
void plan_free(struct capture_plan *plan);

/* The first engine has failed for the reason in `err`. Takes the next, or returns -1. */
int plan_next_engine(struct capture_plan *plan, struct error *err);
/* The subscription is final. Call it again after plan_next_engine. */
void plan_choose_events(struct capture_plan *plan);

/* The group of the lowest event in a mask. */
struct event_group plan_group(const struct capture_plan *plan, uint64_t events);
/* Notes that the group of these events is incomplete on this kernel. The first reason stays. */
PRINTF_LIKE(4, 5)
void plan_add_gap(struct capture_plan *plan, uint64_t events, const char *remedy,
		  const char *format, ...);
void plan_lacks_tracepoint(struct capture_plan *plan, uint64_t events, const char *tracepoint);
/* Warns of the gaps and of a second-best engine, and leaves both in the trace's facts. */
void plan_announce(const struct capture_plan *plan);

/* The plan of a source from capture_open. */
const struct capture_plan *capture_plan_of(const struct source *source);

/* Works out which tracepoints a subscription needs, and enables them with the scope's filters. */
#pragma once

#include "capture/engine.h"
#include "capture/ftrace/instance.h"

struct tracepoint {
	char *path;         /* "system/name" */
	uint64_t needed_by; /* the built-in events that are incomplete without it */
	bool stack;
	bool named; /* by the user, as system:name */
	bool block;
};

struct tracepoints {
	VECTOR(struct tracepoint) all;
};

/* Those that the user named; and for the first engine, those behind the built-in events. */
struct tracepoints tracepoints_wanted(const struct engine_context *context);
void tracepoints_free(struct tracepoints *tracepoints);

struct tracepoint_scope {
	struct capture_plan *plan;
	const char *filter; /* that keeps the recorder's own work out, or NULL */
};

/* Returns 1, or 0 if it is passed over, or -1. */
int tracepoint_enable(const struct tracepoint *tracepoint, const struct instance *instance,
		      const struct tracepoint_scope *scope, struct error *err);

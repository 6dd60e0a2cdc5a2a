/* The flame graphs of a trace, for the page and for the profile formats. */
#pragma once

#include "answers/flames/tree.h"
#include "stages/pipeline.h"

/* The first four are weighed in nanoseconds, and the last two count. */
enum flame_graph {
	FLAME_WAITS,          /* off the CPU: task name, user frames, kernel frames */
	FLAME_FUNCTION_TIME,  /* each kernel function's own time, where it has returns */
	FLAME_CALL_TIME,      /* in system calls: task name, user frames, call */
	FLAME_EVENT_TIME,     /* the events that have a kernel stack and a duration */
	FLAME_FUNCTION_CALLS, /* only if no function has returns */
	FLAME_EVENTS,         /* the other events that have a kernel stack */
	FLAME_GRAPHS,
};

struct flame_options {
	uint64_t graphs;        /* BIT(graph) of those to make */
	bool functions_by_task; /* kernel functions hang under their task's name too */
	bool keep_frames;       /* see struct flame_tree */
};

/* Adds to the subscription. Of functions and events it takes those that the pipeline delivers. */
struct flames *flames_create(struct pipeline *pipeline, struct trace *trace,
			     struct flame_options options);
void flames_destroy(struct flames *flames);
DEFINE_AUTO(flames_destroy, struct flames)

/* Takes every batch, even an empty one. */
void flames_add(struct flames *flames, const struct batch *batch);
void flames_finish(struct flames *flames);
/* Its `total` is 0 if the trace has nothing for it. */
const struct flame_tree *flames_tree(const struct flames *flames, enum flame_graph graph);

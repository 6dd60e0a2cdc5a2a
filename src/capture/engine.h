/*
 * A way to get events out of the running kernel. live.c runs the engines in step: the first tells
 * `tasks` of all changes and sets the pace, and the next looks tasks up by time.
 */
#pragma once

#include "base/registry.h"
#include "capture/open_calls.h"
#include "capture/plan.h"
#include "event/tasks.h"

struct engine_context {
	struct trace *trace;
	struct tasks *tasks;
	struct capture_plan *plan;
	struct open_calls *open_calls;
	/* Known from `start` on: */
	uint64_t buffer_bytes; /* this engine's share of the budget, for all CPUs together */
	/* The built-in events, process events included, are this engine's job. */
	bool first;
};

struct engine {
	const struct engine_ops *ops;
	/* Readable when a buffer is filling up. Without one, -1, the engine is read every 10 ms. */
	int wake_fd;
	/* Unless 0, `stop` has ended the trace at this time, and later events are dropped. */
	int64_t cut_at;
};

struct engine_ops {
	const char *name;
	int rank;            /* the lowest that is available comes first */
	bool has_neighbours; /* it can add them to a scope of tasks */
	/* Whether it can capture the built-in events here; if not, the reason and the remedy. */
	int (*available)(struct error *err);
	/* The mask of the built-in events that it has on any kernel. */
	uint64_t (*events)(void);
	/* Cheap, and without effect on the kernel. The context outlives the engine. */
	struct engine *(*open)(struct engine_context *context);
	/* Optional; as in source_ops. */
	int (*declare)(struct engine *engine, const char *pattern, struct error *err);
	/* Optional; whether the subscription needs this engine even though it is not the first. */
	bool (*needed)(struct engine *engine);
	/*
	 * Begins to capture the wanted types, with times on CLOCK_MONOTONIC, and notes in the plan
	 * what it cannot give. An error with the code ENOTSUP hands the job to the next engine.
	 */
	int (*start)(struct engine *engine, struct error *err);
	/*
	 * Appends the events before `*limit`, in time order. The first engine may lower the limit
	 * to keep the batch small, and is then read again at once; any other must reach it. The
	 * limit trails the clock by a few milliseconds, and is TIME_MAX once the engine has
	 * stopped.
	 */
	int (*read)(struct engine *engine, struct batch *batch, int64_t *limit, struct error *err);
	/*
	 * Optional. The scope has ended; called between reads until it returns true, so that the
	 * engine can see the scope's writeback and completions through. It must give up by itself.
	 */
	bool (*settle)(struct engine *engine);
	/* Whether any task of a scope of processes is left. It may take milliseconds. */
	bool (*scope_lives)(struct engine *engine);
	/* Optional; whether the engine has stopped by itself, which ends the capture. */
	bool (*ended)(struct engine *engine);
	/* Stops capturing. What is buffered is still read. */
	void (*stop)(struct engine *engine);
	/* Marks its names and task_infos for trace_sweep, or drops them. `tasks` is taken care of.
	 */
	void (*keep)(struct engine *engine);
	/* Leaves the kernel as it was. Also called if it never started. */
	void (*close)(struct engine *engine);
	/* Optional; as capture_open_buffers, for an engine whose buffers outlive a process. */
	struct source *(*open_buffers)(struct trace *trace, const char *instance, bool raw,
				       struct error *err);
	void (*examine)(capture_check_fn *report, void *context);
};

/* Lists the engines, the best first. Each does REGISTER(engines, its_ops). */
size_t engines_ranked(const struct engine_ops *all[ENGINES_MAX]);

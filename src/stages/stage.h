/*
 * A stage derives facts from events: it appends results to each batch, and fills in derived
 * fields and owners. The pipeline opens those that the subscription needs.
 *
 * A stage says how far back it must read in `open`, by adding to trace->look_back or by setting
 * `needs_history`, and how far ahead through `waiting`.
 */
#pragma once

#include "base/registry.h"
#include "event/batch.h"

#define STAGE_RANK_MAX 3

/* The first member of each kind of stage. */
struct stage {
	const struct stage_ops *ops;
	struct trace *trace;
	struct pipeline *pipeline; /* like the two above, set once `open` has returned */
	/* Whether it must see the trace from its start, as no file keeps track of what it needs. */
	bool needs_history;
};

struct stage_ops {
	/*
	 * A stage may build on those of a lower rank: it opens before them, so they see what it
	 * wants, and runs after them, so their results are in the batch.
	 */
	int rank;
	/*
	 * Returns NULL if nothing wanted needs this stage; else adds to the trace's subscription.
	 * `owners` says that events will be selected by task.
	 */
	struct stage *(*open)(struct trace *trace, bool owners);
	/*
	 * Optional. How many of the batch's events it can run now. The others must be in one batch
	 * with what follows them, and the pipeline puts them at the start of the next.
	 */
	uint32_t (*ready)(struct stage *stage, const struct batch *batch);
	/* The events are those before batch->first_result. Late ones may be among them. */
	void (*run)(struct stage *stage, struct batch *batch);
	/* Optional. The input has ended: appends what is left to an empty batch. */
	void (*finish)(struct stage *stage, struct batch *batch);
	/* Whether something that began in the window is still open, so that reading must go on. */
	bool (*waiting)(struct stage *stage, int64_t since, int64_t until);
	/*
	 * Optional. Nobody holds the task that had this slot, which may go to another: clears what
	 * the stage has under it.
	 */
	void (*forget)(struct stage *stage, uint32_t slot);
	/*
	 * Before a sweep, as in trace_add_holder. A stage with something under a slot marks that
	 * task, if it is still of use. While a stage without this is open, nothing is swept.
	 */
	void (*keep)(struct stage *stage);
	void (*close)(struct stage *stage);
};

/* Each stage does REGISTER(stages, its_ops). */

/* Whether a trace.lost may have taken built-in events other than kernel functions. */
bool loss_hits_builtins(const struct batch *batch, uint32_t event);
/* Whether it may have taken any of those but block events: calls, switches, forks. */
bool loss_hits_tasks(const struct batch *batch, uint32_t event);
/* Whether it may have taken kernel functions. */
bool loss_hits_functions(const struct batch *batch, uint32_t event);
/* Before a loss voids what a stage has open: notes it if that takes from the window's answer. */
void stage_note_loss(struct stage *stage, const struct batch *batch, uint32_t event);

/*
 * A stage derives facts from events: it appends results to each batch, and fills in derived
 * fields and owners. The pipeline opens those that the subscription needs.
 */
#pragma once

#include "base/registry.h"
#include "event/batch.h"

/* The first member of each kind of stage. */
struct stage {
	const struct stage_ops *ops;
	struct trace *trace;
	/* Whether it must see the trace from its start, even if the window begins later. */
	bool needs_history;
};

struct stage_ops {
	/*
	 * Returns NULL if nothing wanted needs this stage; else adds to the trace's subscription.
	 * `owners` says that events will be selected by task.
	 */
	struct stage *(*open)(struct trace *trace, bool owners);
	/* The events are those before batch->first_result. Late ones may be among them. */
	void (*run)(struct stage *stage, struct batch *batch);
	/* Optional. The input has ended: appends what is left to an empty batch. */
	void (*finish)(struct stage *stage, struct batch *batch);
	/* Whether something that began in the window is still open, so that reading must go on. */
	bool (*waiting)(struct stage *stage, int64_t since, int64_t until);
	void (*close)(struct stage *stage);
};

/* Each stage does REGISTER(stages, its_ops). */

/* Whether a trace.lost may have taken built-in events other than kernel functions. */
bool loss_hits_builtins(const struct batch *batch, uint32_t event);
/* Whether it may have taken kernel functions. */
bool loss_hits_functions(const struct batch *batch, uint32_t event);

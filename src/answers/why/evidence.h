/* All that a walk goes by, and its gathering from a pipeline's batches. */
#pragma once

#include "answers/why/call_evidence.h"
#include "answers/why/disk_history.h"

struct evidence {
	struct sched_history history;
	struct disk_history *disks;
	struct call_evidence calls;

	/* From evidence_finish on. */
	bool names_interrupts; /* CONTEXT_INTERRUPT is none of the other kinds */
	bool sees_every_switch;
	/* For all walks together. Thousands of threads may wait for one that does a million things.
	 */
	uint64_t steps_left;
};

/* States the subscription, and leaves batches whole. Live, that is all of -e wait. */
void evidence_want(struct pipeline *pipeline, struct trace *trace);

void evidence_init(struct evidence *evidence, struct trace *trace);
void evidence_free(struct evidence *evidence);

/* Nothing before history.window or past its horizon is kept. */
void evidence_add_batch(struct evidence *evidence, const struct batch *batch);
void evidence_add_spans(struct evidence *evidence, const struct span *spans, size_t count);
/* Before any walk. More may be added afterwards. */
void evidence_finish(struct evidence *evidence);
/* Marks what it holds for trace_sweep. */
void evidence_keep(struct evidence *evidence);

/*
 * The scheduling that a filtered copy needs beyond the selected events. A thread's wake-ups, and
 * the switches to it, are stamped with other tasks. A stored span is stamped after its end, which
 * may be past the window.
 */
#pragma once

#include "stages/pipeline.h"

/* Before pipeline_start. `by_task` says that the copy is SCHEDULING_OF_SELECTED. */
struct sched_excerpt *sched_excerpt_create(struct trace *trace, struct pipeline *pipeline,
					   bool by_task);
void sched_excerpt_destroy(struct sched_excerpt *excerpt);
/*
 * For every event in turn: whether the copy needs it, though it may not be selected. It sets a
 * switch's in_scope anew, and moves a late span to the window's end.
 */
bool sched_excerpt_takes(struct sched_excerpt *excerpt, const struct batch *batch, uint32_t event,
			 bool selected);

/*
 * Narrows block events to the I/O that a scope's tasks queue. Requests are issued and completed
 * in other tasks and in interrupts, so the kernel's pid filter cannot do that.
 */
#pragma once

#include "event/batch.h"

/* A zeroed one has no tasks. */
struct own_io {
	struct map tids;
	struct map starts; /* the device and first sector of each I/O that is under way */
	VECTOR(bool) keep;
};

void own_io_free(struct own_io *own);
/* It learns of the task's children from the batches. */
void own_io_add_task(struct own_io *own, int32_t tid);
/* Drops the other tasks' block events. The batch has no results yet. */
void own_io_filter(struct own_io *own, struct batch *batch);

/* Whom an event is for. Filters, conditions, totals and exports all ask here, so they agree. */
#pragma once

#include "event/batch.h"

/*
 * A block event is for the owner of its I/O, whichever worker or interrupt handled it. Any other
 * event is for the task that ran, and a result is stamped with its subject already.
 */
static inline task_info_id event_subject(const struct batch *batch, uint32_t event)
{
	if (batch->has_owners && event < batch->first_result)
		return batch->owner[event];
	return batch->task_info[event];
}

/* Its pid. Many foreign files know only the thread, which is then the best guess at the process. */
static inline int32_t subject_pid(const struct task_info *subject)
{
	return subject->pid != ID_UNKNOWN ? subject->pid : subject->tid;
}

/* The kernel keeps this much of a task's name. */
#define COMM_BYTES 15

/* Whether `comm` is what the kernel has left of a longer name, or of a glob that begins so. */
static inline bool comm_is_cut_from(const char *comm, const char *name)
{
	return strlen(comm) == COMM_BYTES && !strncmp(comm, name, COMM_BYTES) && name[COMM_BYTES];
}

/* The owner that a block.extent names. */
#pragma once

#include "event/batch.h"

/* TASK_INFO_NONE if it has none. */
static inline task_info_id extent_owner(struct trace *trace, struct row row)
{
	if (!row_get(row, EXTENT_OWNER_TASK))
		return TASK_INFO_NONE;
	struct task_info owner = {
		.task = row_value(row, EXTENT_OWNER_TASK),
		.pid = ID_UNKNOWN,
		.tid = ID_UNKNOWN,
		.comm = (string_id)row_get(row, EXTENT_OWNER_COMM),
		.cgroup = (string_id)row_get(row, EXTENT_OWNER_CGROUP),
		.container = (string_id)row_get(row, EXTENT_OWNER_CONTAINER),
	};

	if (row_has(row, EXTENT_OWNER_PID))
		owner.pid = (int32_t)row_value(row, EXTENT_OWNER_PID);
	if (row_has(row, EXTENT_OWNER_TID))
		owner.tid = (int32_t)row_value(row, EXTENT_OWNER_TID);
	return trace_intern_task_info(trace, &owner);
}

#define EXTENT_OWNER_FIELDS                                                                        \
	(BIT(EXTENT_OWNER_TASK) | BIT(EXTENT_OWNER_PID) | BIT(EXTENT_OWNER_TID) |                  \
	 BIT(EXTENT_OWNER_COMM) | BIT(EXTENT_OWNER_CGROUP) | BIT(EXTENT_OWNER_CONTAINER))

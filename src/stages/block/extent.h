/* The owner that a block.extent names. */
#pragma once

#include "event/batch.h"

/* TASK_INFO_NONE if it has none. */
static inline task_info_id extent_owner(struct trace *trace, struct row row)
{
	if (!row_get(row, EXTENT_OWNER_TASK))
		return TASK_INFO_NONE;
	int32_t pid = row_has(row, EXTENT_OWNER_PID) ? (int32_t)row_value(row, EXTENT_OWNER_PID)
						     : ID_UNKNOWN;
	int32_t tid = row_has(row, EXTENT_OWNER_TID) ? (int32_t)row_value(row, EXTENT_OWNER_TID)
						     : ID_UNKNOWN;

	return trace_add_task_info(trace, row_value(row, EXTENT_OWNER_TASK), pid, tid,
				   (string_id)row_get(row, EXTENT_OWNER_COMM));
}

#define EXTENT_OWNER_FIELDS                                                                        \
	(BIT(EXTENT_OWNER_TASK) | BIT(EXTENT_OWNER_PID) | BIT(EXTENT_OWNER_TID) |                  \
	 BIT(EXTENT_OWNER_COMM))

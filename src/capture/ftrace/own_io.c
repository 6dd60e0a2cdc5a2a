/* Follows the scope's I/O by its position on the device. */
#include "capture/ftrace/own_io.h"

/* A layer without completion events leaves its entries behind. */
#define STARTS_MAX (1 << 18)

void own_io_free(struct own_io *own)
{
	map_free(&own->tids);
	map_free(&own->starts);
	VECTOR_FREE(own->keep);
}

void own_io_add_task(struct own_io *own, int32_t tid)
{
	map_at(&own->tids, (uint32_t)tid, 0);
}

static bool keeps(struct own_io *own, type_id type, struct row row, bool by_scope)
{
	uint64_t device = row_get(row, BLOCK_DEVICE), sector = row_get(row, BLOCK_SECTOR);

	switch (type) {
	case EVENT_BLOCK_COMPLETE:
		return map_remove(&own->starts, device, sector);
	case EVENT_BLOCK_INSERT:
	case EVENT_BLOCK_ISSUE:
	case EVENT_BLOCK_REQUEUE:
		return map_find(&own->starts, device, sector);
	case EVENT_BLOCK_BACKMERGE:
		if (by_scope)
			map_remove(&own->starts, device, sector);
		return by_scope;
	case EVENT_BLOCK_SPLIT:
		if (by_scope)
			map_at(&own->starts, device, row_get(row, SPLIT_SECTOR));
		return by_scope;
	case EVENT_BLOCK_QUEUE:
		if (own->starts.count == STARTS_MAX)
			map_clear(&own->starts);
		if (by_scope)
			map_at(&own->starts, device, sector);
		else
			map_remove(&own->starts, device, sector);
		return by_scope;
	default:
		return by_scope;
	}
}

void own_io_filter(struct own_io *own, struct batch *batch)
{
	for (uint32_t i = 0; i < batch->count; i++) {
		uint32_t tid = (uint32_t)trace_task_info(batch->trace, batch->task_info[i])->tid;
		struct row row = batch_row(batch, i);
		type_id type = batch->type[i];

		if (type == EVENT_PROCESS_FORK)
			own_io_add_task(own, (int32_t)row_get(row, FORK_CHILD));
		if (type == EVENT_PROCESS_EXIT)
			map_remove(&own->tids, tid, 0);
		*VECTOR_AT(own->keep, i) =
			!type_is_block(type) || keeps(own, type, row, map_find(&own->tids, tid, 0));
	}
	batch->first_result = batch->count;
	if (batch->count)
		batch_retain(batch, own->keep.items);
}

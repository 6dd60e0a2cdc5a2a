/* Looks at the end of a batch for I/Os that it cuts through. */
#include "stages/block/early_events.h"

#include "base/units.h"

/* Only an I/O that is held between its remap and its queue has its events further apart. */
#define DISTANCE_MAX 4096
#define LIVE_DELAY_MAX_NS (100 * NS_PER_MS)

/* What the events after the one at hand have said about an I/O. */
enum known {
	EXTENT_TOTAL,
	LAST_EVENT, /* the index of its last extent, or else of its queue */
	IS_WHOLE,
};

static bool may_wait(const struct batch *batch, uint32_t event)
{
	if (batch->count - event > DISTANCE_MAX)
		return false;
	return !batch->trace->info.live ||
	       wrapping_sub(batch->watermark, batch->time[event]) < LIVE_DELAY_MAX_NS;
}

static void note_event(struct map *ios, uint64_t io, uint32_t event)
{
	uint64_t *last = map_at(ios, io, LAST_EVENT);

	*last = MAX(*last, event);
}

uint32_t early_events_ready(const struct batch *batch)
{
	AUTO_VALUE(map_free) struct map ios = { 0 };
	uint32_t ready = batch->count;

	if (batch->trace->info.surveyed && !trace_type(batch->trace, EVENT_BLOCK_EXTENT)->total)
		return ready;
	for (uint32_t i = batch->count; i-- && may_wait(batch, i);) {
		struct row row = batch_row(batch, i);
		type_id type = batch->type[i];

		if (type == EVENT_BLOCK_EXTENT) {
			*map_at(&ios, row_get(row, EXTENT_IO), EXTENT_TOTAL) +=
				row_get(row, EXTENT_BYTES);
			note_event(&ios, row_get(row, EXTENT_IO), i);
		}
		if ((type != EVENT_BLOCK_QUEUE && type != EVENT_BLOCK_REMAP) ||
		    !row_get(row, BLOCK_IO))
			continue;
		uint64_t io = row_value(row, BLOCK_IO);

		if (type == EVENT_BLOCK_QUEUE) {
			bool whole = *map_at(&ios, io, EXTENT_TOTAL) >= row_get(row, BLOCK_BYTES);

			*map_at(&ios, io, IS_WHOLE) = whole;
			note_event(&ios, io, i);
		}
		if (!*map_at(&ios, io, IS_WHOLE) || *map_at(&ios, io, LAST_EVENT) >= ready)
			ready = i;
	}
	return ready;
}

void early_events_backdate(struct block_stage *block, struct batch *batch)
{
	for (uint32_t i = 0; i < batch->first_result; i++) {
		if (batch->type[i] != EVENT_BLOCK_QUEUE && batch->type[i] != EVENT_BLOCK_REMAP)
			continue;
		const uint64_t *owner =
			map_find(&block->extent_owners, row_get(batch_row(batch, i), BLOCK_IO), 0);

		if (owner)
			batch->owner[i] = (task_info_id)*owner;
	}
	map_clear(&block->extent_owners);
}

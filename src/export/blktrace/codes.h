/* Finds blktrace's code for an event, for both of the formats that go back to its tools. */
#pragma once

#include "import/blktrace/events.h"
#include "stages/pipeline.h"

/* Beside those of enum blk_code. */
#define BLK_NO_CODE 0
#define BLK_MESSAGE BLK_CODES

struct blk_type {
	uint8_t code;
	int8_t command_field; /* or -1 */
	uint8_t field_count;  /* when this was worked out */
};

/* A zeroed one is ready. */
struct blk_types {
	VECTOR(struct blk_type) by_id;
};

/* Asks for every event that has a code. */
void blk_types_want(struct pipeline *pipeline);
void blk_types_learn(struct blk_type *known, const struct event_type *type);

struct blk_event {
	struct row row;
	unsigned code;
	bool passthrough;
	struct text command;
};

/* Its code is BLK_NO_CODE if blktrace has no such event. */
static inline struct blk_event blk_event_at(struct blk_types *types, const struct batch *batch,
					    uint32_t index)
{
	const struct event_type *type = trace_type(batch->trace, batch->type[index]);
	struct blk_type *known = VECTOR_AT(types->by_id, type->id);

	if (UNLIKELY(known->field_count != type->field_count))
		blk_types_learn(known, type);
	struct blk_event event = { batch_row(batch, index), known->code };

	if (event.code == BLK_UNPLUG && row_get(event.row, UNPLUG_TIMER))
		event.code = BLK_UNPLUG_TIMER;
	if (UNLIKELY(known->command_field >= 0) && row_has(event.row, known->command_field)) {
		event.passthrough = true;
		event.command =
			batch_text(batch, FIELD_BYTES, row_value(event.row, known->command_field));
	}
	return event;
}

/* blktrace has no unknown CPU or task. */
static inline unsigned blk_cpu(const struct batch *batch, uint32_t index)
{
	return batch->cpu[index] < CPUS_MAX ? batch->cpu[index] : 0;
}

static inline uint32_t blk_pid(const struct task_info *task_info)
{
	return task_info->tid == ID_UNKNOWN ? 0 : (uint32_t)task_info->tid;
}

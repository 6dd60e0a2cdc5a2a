/* Counts block events and their bytes by device, action and direction. */
#include "answers/io/devices.h"

enum {
	DEVICE,
	ACTION,
	OP,
	RW,
	COUNT,
	BYTES,
	KIB,
	STEP
};

static const struct column columns[] = {
	[DEVICE] = { "device", FIELD_DEVICE },
	[ACTION] = { "action", FIELD_STRING, COLUMN_LABEL },
	[OP] = { "op", FIELD_STRING },
	[RW] = { "rw", FIELD_STRING },
	[COUNT] = { "count", FIELD_UINT, COLUMN_TALLY },
	[BYTES] = { "bytes", FIELD_SIZE, COLUMN_SUM | COLUMN_DATA_ONLY },
	[KIB] = { "kib", FIELD_UINT, COLUMN_LABEL | COLUMN_COUNT | COLUMN_TEXT_ONLY, "KiB" },
	[STEP] = { "step", FIELD_UINT, COLUMN_HIDDEN },
};

/* In the order of an I/O's life. */
static const struct {
	type_id type;
	const char *action;
} steps[] = {
	{ EVENT_BLOCK_REMAP, "remap" },         { EVENT_BLOCK_QUEUE, "queue" },
	{ EVENT_BLOCK_SPLIT, "split" },         { EVENT_BLOCK_GETRQ, "getrq" },
	{ EVENT_BLOCK_BACKMERGE, "backmerge" }, { EVENT_BLOCK_FRONTMERGE, "frontmerge" },
	{ EVENT_BLOCK_PLUG, "plug" },           { EVENT_BLOCK_UNPLUG, "unplug" },
	{ EVENT_BLOCK_UNPLUG, "unplug_timer" }, { EVENT_BLOCK_INSERT, "insert" },
	{ EVENT_BLOCK_ISSUE, "issue" },         { EVENT_BLOCK_REQUEUE, "requeue" },
	{ EVENT_BLOCK_COMPLETE, "complete" },
};

struct counts {
	uint8_t first_step[BUILTIN_TYPES]; /* its index + 1 */
};

static void want(struct answer *answer)
{
	struct counts *counts = answer->state;

	for (size_t i = ARRAY_COUNT(steps); i--;) {
		counts->first_step[steps[i].type] = (uint8_t)(i + 1);
		answer_want(answer, steps[i].type,
			    BIT(BLOCK_DEVICE) | BIT(BLOCK_BYTES) | BIT(BLOCK_OP) | BIT(BLOCK_RW));
	}
	answer_want(answer, EVENT_BLOCK_UNPLUG, BIT(UNPLUG_TIMER));
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	const struct counts *counts = answer->state;

	for (uint32_t i = first; i < end; i++) {
		type_id type = batch->type[i];

		if (type >= BUILTIN_TYPES || !counts->first_step[type])
			continue;
		struct row event = batch_row(batch, i);
		uint64_t step = counts->first_step[type] - 1U;

		if (type == EVENT_BLOCK_UNPLUG && row_get(event, UNPLUG_TIMER))
			step++;
		struct answer_row *row =
			ANSWER_ROW(answer, TASK_INFO_NONE, row_get(event, BLOCK_DEVICE),
				   row_get(event, BLOCK_OP), row_get(event, BLOCK_RW), step);

		row->values[COUNT]++;
		row->values[BYTES] += row_get(event, BLOCK_BYTES);
	}
}

static void derive(struct answer *answer, struct answer_row *row)
{
	row->values[ACTION] = trace_name(answer->trace, steps[row->values[STEP]].action);
	row->values[KIB] = row->values[BYTES] / 1024;
}

static const struct question counts_question = {
	.layout = { "io_counts", "Block events", LAYOUT_COLUMNS(columns) },
	.order = { { BIT(DEVICE) }, { BIT(STEP) }, { BIT(OP) }, { BIT(RW) } },
	.state_size = sizeof(struct counts),
	.open = want,
	.add = add,
	.if_empty = note_no_disk_io,
	.derive = derive,
};
REGISTER(questions, counts_question);

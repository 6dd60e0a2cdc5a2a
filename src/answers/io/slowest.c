/* The slowest block I/Os, from queue to completion. */
#include "answers/answer.h"

enum {
	TIME,
	Q2C
};

/* From Q2C on they copy the `fields` below. */
static const struct column columns[] = {
	[TIME] = { "time", FIELD_TIME },
	[Q2C] = { "q2c", FIELD_DURATION },
	{ "q2d", FIELD_DURATION },
	{ "d2c", FIELD_DURATION },
	{ "device", FIELD_DEVICE },
	{ "op", FIELD_STRING },
	{ "kind", FIELD_STRING },
	{ "bytes", FIELD_SIZE },
	{ "error", FIELD_RESULT, COLUMN_OPTIONAL },
	{ "path", FIELD_STRING },
	PID_COLUMN,
	COMM_COLUMN,
};

static const unsigned fields[] = { IOS_Q2C,  IOS_Q2D,   IOS_D2C,   IOS_DEVICE, IOS_OP,
				   IOS_KIND, IOS_BYTES, IOS_ERROR, IOS_PATH };

static void want(struct answer *answer)
{
	for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
		answer_want(answer, RESULT_IOS, BIT(fields[i]));
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	for (uint32_t i = first; i < end; i++) {
		struct row io = batch_row(batch, i);

		if (batch->type[i] != RESULT_IOS || !row_has(io, IOS_Q2C) ||
		    LIKELY(row_value(io, IOS_Q2C) < answer->bar))
			continue;
		struct answer_row *row = answer_list(answer, batch->task_info[i]);

		row->values[TIME] = (uint64_t)batch->time[i];
		for (unsigned field = 0; field < ARRAY_COUNT(fields); field++)
			answer_copy(row, Q2C + field, io, fields[field]);
	}
}

static const struct question slow_ios_question = {
	.layout = { "slow_ios", "Slowest I/Os", LAYOUT_COLUMNS(columns) },
	.order = { { BIT(Q2C), DESCENDING }, { BIT(TIME), ASCENDING } },
	.lists = true,
	.open = want,
	.add = add,
};
REGISTER(questions, slow_ios_question);

/* The system calls that are still open at the end of the trace. */
#include "answers/answer.h"

enum {
	TIME,
	DURATION,
	SYSCALL,
	PATH,
	PEER,
	ARGS,
	BEGAN_EARLIER
};

static const struct column columns[] = {
	[TIME] = { "time", FIELD_TIME },
	[DURATION] = { "duration", FIELD_DURATION, 0, "SO FAR" },
	[SYSCALL] = { "syscall", FIELD_STRING },
	[PATH] = { "path", FIELD_STRING, COLUMN_OPTIONAL | COLUMN_IF_ANY | COLUMN_LATE },
	[PEER] = { "peer", FIELD_STRING, COLUMN_OPTIONAL | COLUMN_IF_ANY | COLUMN_LATE },
	[ARGS] = { "args", FIELD_STRING, COLUMN_OPTIONAL | COLUMN_DATA_ONLY | COLUMN_LATE },
	[BEGAN_EARLIER] = { "began_earlier", FIELD_BOOL, COLUMN_DATA_ONLY | COLUMN_LATE },
	TASK_COLUMN,
	COMM_COLUMN,
	PID_COLUMN,
	TID_COLUMN,
};

static void want(struct answer *answer)
{
	uint64_t fields =
		BIT(UNFINISHED_NAME) | BIT(UNFINISHED_DURATION) | BIT(UNFINISHED_BEGAN_EARLIER);

	/* Bare numbers are not worth unpacking the arguments of every call for. */
	if (trace_is_decoded(answer->trace))
		fields |= BIT(UNFINISHED_PATH) | BIT(UNFINISHED_PEER) | BIT(UNFINISHED_ARGS);
	answer_want(answer, RESULT_UNFINISHED, fields);
}

static string_id args_of(struct answer *answer, const struct batch *batch, struct row call)
{
	struct text args = batch_text(batch, FIELD_TEXT, row_get(call, UNFINISHED_ARGS));

	if (!trace_is_decoded(answer->trace))
		return STRING_EMPTY;
	return names_add(&answer->trace->names, args.data, args.length);
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	for (uint32_t i = first; i < end; i++) {
		struct row call = batch_row(batch, i);

		if (batch->type[i] != RESULT_UNFINISHED ||
		    row_value(call, UNFINISHED_DURATION) < answer->bar)
			continue;
		struct answer_row *row = answer_list(answer, batch->task_info[i]);

		row->values[TIME] = (uint64_t)batch->time[i];
		row->values[DURATION] = row_value(call, UNFINISHED_DURATION);
		row->values[SYSCALL] = row_value(call, UNFINISHED_NAME);
		row->values[PATH] = row_get(call, UNFINISHED_PATH);
		row->values[PEER] = row_get(call, UNFINISHED_PEER);
		row->values[ARGS] = args_of(answer, batch, call);
		row->values[BEGAN_EARLIER] = row_get(call, UNFINISHED_BEGAN_EARLIER);
	}
}

static const struct question unfinished_question = {
	.layout = { "unfinished", "Calls that had not returned at the end",
		    LAYOUT_COLUMNS(columns) },
	.order = { { BIT(DURATION), DESCENDING }, { BIT(TIME), ASCENDING } },
	.rank = 750,
	.lists = true,
	.open = want,
	.add = add,
};
REGISTER(questions, unfinished_question);

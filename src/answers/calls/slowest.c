/* The slowest system calls and calls of kernel functions. A call that never returns is among them.
 */
#include <assert.h>

#include "answers/answer.h"

enum {
	TIME,
	DURATION,
	CALL,
	SYSCALL,
	FUNCTION,
	RET,
	OUTCOME,
	UNFINISHED
};

static const struct column columns[] = {
	[TIME] = { "time", FIELD_TIME },
	[DURATION] = { "duration", FIELD_DURATION },
	[CALL] = { "call", FIELD_STRING, COLUMN_TEXT_ONLY },
	[SYSCALL] = { "syscall", FIELD_STRING, COLUMN_DATA_ONLY },
	[FUNCTION] = { "function", FIELD_SYMBOL, COLUMN_DATA_ONLY },
	[RET] = { "ret", FIELD_RESULT },
	[OUTCOME] = { "outcome", FIELD_STRING, COLUMN_TEXT_ONLY | COLUMN_OPTIONAL | COLUMN_IF_ANY },
	[UNFINISHED] = { "unfinished", FIELD_BOOL, COLUMN_DATA_ONLY | COLUMN_LATE },
	TASK_COLUMN,
	COMM_COLUMN,
	PID_COLUMN,
	TID_COLUMN,
};

static_assert((int)SYSCALLS_NAME == CALLS_FUNCTION && (int)SYSCALLS_RET == CALLS_RET &&
		      (int)SYSCALLS_DURATION == CALLS_DURATION,
	      "both results begin alike");

static void want(struct answer *answer)
{
	uint64_t fields = BIT(SYSCALLS_NAME) | BIT(SYSCALLS_DURATION) | BIT(SYSCALLS_RET);

	answer_want(answer, RESULT_SYSCALLS, fields);
	answer_want(answer, RESULT_CALLS, fields);
	answer_want(answer, RESULT_UNFINISHED, BIT(UNFINISHED_NAME) | BIT(UNFINISHED_DURATION));
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	for (uint32_t i = first; i < end; i++) {
		type_id type = batch->type[i];
		struct row call = batch_row(batch, i);

		if ((type != RESULT_SYSCALLS && type != RESULT_CALLS &&
		     type != RESULT_UNFINISHED) ||
		    LIKELY(row_value(call, SYSCALLS_DURATION) < answer->bar))
			continue;
		struct answer_row *row = answer_list(answer, batch->task_info[i]);

		row->values[TIME] = (uint64_t)batch->time[i];
		answer_copy(row, DURATION, call, SYSCALLS_DURATION);
		answer_copy(row, CALL, call, SYSCALLS_NAME);
		answer_copy(row, type == RESULT_CALLS ? FUNCTION : SYSCALL, call, SYSCALLS_NAME);
		answer_copy(row, RET, call, SYSCALLS_RET);
		if (type == RESULT_UNFINISHED) {
			row->nulls |= BIT(RET);
			row->values[OUTCOME] = trace_name(answer->trace, "unfinished");
			row->values[UNFINISHED] = true;
		}
	}
}

static const struct question slowest_question = {
	.layout = { "slowest", "Slowest calls", LAYOUT_COLUMNS(columns) },
	.order = { { BIT(DURATION), DESCENDING }, { BIT(TIME), ASCENDING } },
	.rank = 700,
	.lists = true,
	.open = want,
	.add = add,
};
REGISTER(questions, slowest_question);

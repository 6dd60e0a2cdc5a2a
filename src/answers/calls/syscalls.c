/* Totals for each system call. */
#include "answers/answer.h"
#include "event/codes.h"

enum {
	NAME,
	CALLS,
	ERRORS,
	TOTAL,
	MEAN,
	LONGEST
};

static const struct column columns[] = {
	[NAME] = { "syscall", FIELD_STRING },
	[CALLS] = { "calls", FIELD_UINT, COLUMN_TALLY },
	[ERRORS] = { "errors", FIELD_UINT, COLUMN_TALLY },
	[TOTAL] = { "total", FIELD_DURATION, COLUMN_SUM },
	[MEAN] = { "mean", FIELD_DURATION, COLUMN_LABEL },
	[LONGEST] = { "max", FIELD_DURATION, COLUMN_MAX },
};

static void want(struct answer *answer)
{
	answer_want(answer, RESULT_SYSCALLS,
		    BIT(SYSCALLS_NAME) | BIT(SYSCALLS_DURATION) | BIT(SYSCALLS_RET));
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	struct rows *calls = batch_rows(batch, RESULT_SYSCALLS);

	for (uint32_t i = first; i < end; i++) {
		if (batch->type[i] != RESULT_SYSCALLS)
			continue;
		struct row call = { calls, batch->row[i] };
		uint64_t duration = row_value(call, SYSCALLS_DURATION);
		bool failed = result_is_error(row_get(call, SYSCALLS_RET));
		struct answer_row *row =
			ANSWER_ROW(answer, batch->task_info[i], row_value(call, SYSCALLS_NAME));

		row->values[CALLS]++;
		row->values[ERRORS] += failed;
		row->values[TOTAL] += duration;
		answer_raise(row, LONGEST, duration);
	}
}

static void derive(struct answer *answer, struct answer_row *row)
{
	row->values[MEAN] = row->values[TOTAL] / row->values[CALLS];
}

static const struct question syscalls_question = {
	.layout = { "syscalls", "System calls by total time", LAYOUT_COLUMNS(columns) },
	.order = { { BIT(TOTAL), DESCENDING }, { BIT(CALLS), DESCENDING } },
	.rank = 100,
	.divisible = true,
	.open = want,
	.add = add,
	.derive = derive,
};
REGISTER(questions, syscalls_question);

/* Totals for each kernel function. The times are of the calls whose return was seen. */
#include "answers/answer.h"

enum {
	NAME,
	CALLS,
	TOTAL,
	OWN,
	LONGEST,
	RETURNS
};

static const struct column columns[] = {
	[NAME] = { "function", FIELD_SYMBOL },
	[CALLS] = { "calls", FIELD_UINT, COLUMN_TALLY },
	[TOTAL] = { "total", FIELD_DURATION, COLUMN_SUM },
	[OWN] = { "own", FIELD_DURATION, COLUMN_SUM },
	[LONGEST] = { "max", FIELD_DURATION, COLUMN_MAX },
	[RETURNS] = { "returns", FIELD_UINT, COLUMN_SUM | COLUMN_HIDDEN },
};

static void want(struct answer *answer)
{
	bool *has_entries = answer->state;

	*has_entries = answer_want(answer, EVENT_FUNC_ENTRY, BIT(FUNC_FUNCTION));
	answer_want(answer, RESULT_CALLS,
		    BIT(CALLS_FUNCTION) | BIT(CALLS_DURATION) | BIT(CALLS_OWN));
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	for (uint32_t i = first; i < end; i++) {
		struct row call = batch_row(batch, i);
		task_info_id who = batch->task_info[i];

		if (batch->type[i] == EVENT_FUNC_ENTRY)
			ANSWER_ROW(answer, who, row_get(call, FUNC_FUNCTION))->values[CALLS]++;
		if (batch->type[i] != RESULT_CALLS)
			continue;
		struct answer_row *row = ANSWER_ROW(answer, who, row_get(call, CALLS_FUNCTION));

		row->values[RETURNS]++;
		row->values[TOTAL] += row_value(call, CALLS_DURATION);
		row->values[OWN] += row_get(call, CALLS_OWN);
		answer_raise(row, LONGEST, row_value(call, CALLS_DURATION));
	}
}

static void derive(struct answer *answer, struct answer_row *row)
{
	const bool *has_entries = answer->state;

	/* A condition on durations selects calls without their entries. An earlier interval has its
	 * own. */
	if (!*has_entries || !answer->options.interval_ns)
		answer_raise(row, CALLS, row->values[RETURNS]);
	if (!row->values[RETURNS])
		row->nulls |= BIT(TOTAL) | BIT(OWN) | BIT(LONGEST);
}

static const struct question functions_question = {
	.layout = { "functions", "Kernel functions", LAYOUT_COLUMNS(columns) },
	.order = { { BIT(TOTAL), DESCENDING }, { BIT(CALLS), DESCENDING } },
	.rank = 600,
	.divisible = true,
	.state_size = sizeof(bool),
	.open = want,
	.add = add,
	.derive = derive,
};
REGISTER(questions, functions_question);

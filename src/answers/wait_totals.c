/* The time that threads spent off the CPU, by what they waited for. `diff` compares it. */
#include "answers/answer.h"
#include "stages/waits/classify.h"

enum {
	WAIT = 1,
	OBJECT,
	WAITS,
	TOTAL,
	LONGEST
};

static const struct column columns[] = {
	COMM_COLUMN,
	[WAIT] = { "wait", FIELD_STRING },
	[OBJECT] = { "object", FIELD_STRING },
	[WAITS] = { "waits", FIELD_UINT, COLUMN_SUM | COLUMN_COUNT | COLUMN_OF_RUN },
	[TOTAL] = { "total", FIELD_DURATION, COLUMN_SUM },
	[LONGEST] = { "max", FIELD_DURATION, COLUMN_MAX },
};

static void want(struct answer *answer)
{
	answer_want(answer, RESULT_WAITS,
		    BIT(WAITS_DURATION) | BIT(WAITS_STATE) | BIT(WAITS_WAIT) | BIT(WAITS_OBJECT));
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	string_id futex = trace_name(answer->trace, wait_kind_names[WAIT_FUTEX]);
	string_id blocked = trace_name(answer->trace, "blocked");

	for (uint32_t i = first; i < end; i++) {
		if (batch->type[i] != RESULT_WAITS)
			continue;
		struct row wait = batch_row(batch, i);
		uint64_t kind = row_get(wait, WAITS_WAIT), object = row_get(wait, WAITS_OBJECT);

		/* A futex's address, and the CPU that a thread gets, are chance. */
		if (kind == futex || row_get(wait, WAITS_STATE) != blocked)
			object = STRING_EMPTY;
		struct answer_row *row = ANSWER_ROW(answer, batch->task_info[i], kind, object);

		row->values[WAITS]++;
		row->values[TOTAL] += row_get(wait, WAITS_DURATION);
		answer_raise(row, LONGEST, row_get(wait, WAITS_DURATION));
	}
}

static const struct question waits_question = {
	.layout = { "waits", "Waits", LAYOUT_COLUMNS(columns) },
	.order = { { BIT(TOTAL), DESCENDING } },
	.open = want,
	.add = add,
};
REGISTER(questions, waits_question);

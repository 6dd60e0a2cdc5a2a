/* Each task's time in system calls. */
#include "answers/answer.h"
#include "event/codes.h"

enum {
	CALLS = 4,
	ERRORS,
	TOTAL
};

static const struct column columns[] = {
	TASK_COLUMN,
	COMM_COLUMN,
	PID_COLUMN,
	TID_COLUMN,
	[CALLS] = { "calls", FIELD_UINT, COLUMN_TALLY },
	[ERRORS] = { "errors", FIELD_UINT, COLUMN_TALLY },
	[TOTAL] = { "total", FIELD_DURATION, COLUMN_SUM },
};

static void want(struct answer *answer)
{
	answer_want(answer, RESULT_SYSCALLS, BIT(SYSCALLS_DURATION) | BIT(SYSCALLS_RET));
	if (!answer->trace->info.live)
		answer_want(answer, EVENT_TRACE_OMITTED, ALL_FIELDS);
}

static void add_omitted(struct answer *answer, const struct batch *batch, uint32_t first,
			uint32_t end)
{
	for (uint32_t i = first; i < end; i++) {
		if (batch->type[i] != EVENT_TRACE_OMITTED)
			continue;
		struct row omitted = batch_row(batch, i);
		struct answer_row *row = ANSWER_ROW(answer, batch->task_info[i]);

		row->values[CALLS] += row_get(omitted, OMITTED_CALLS);
		row->values[ERRORS] += row_get(omitted, OMITTED_ERRORS);
		row->values[TOTAL] += row_get(omitted, OMITTED_TOTAL);
	}
}

/* A task makes many calls in a row, which are added up before its row is looked for. */
static void add_calls(struct answer *answer, const struct batch *batch, uint32_t first,
		      uint32_t end)
{
	struct rows *results = batch_rows(batch, RESULT_SYSCALLS);

	for (uint32_t i = first; i < end;) {
		task_info_id who = batch->task_info[i];
		uint64_t calls = 0, errors = 0, total = 0;

		for (; i < end && batch->task_info[i] == who; i++) {
			struct row call = { results, batch->row[i] };

			if (batch->type[i] != RESULT_SYSCALLS)
				continue;
			calls++;
			errors += result_is_error(row_get(call, SYSCALLS_RET));
			total += row_value(call, SYSCALLS_DURATION);
		}
		if (!calls)
			continue;
		struct answer_row *row = ANSWER_ROW(answer, who);

		row->values[CALLS] += calls;
		row->values[ERRORS] += errors;
		row->values[TOTAL] += total;
	}
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	if (first < batch->first_result)
		add_omitted(answer, batch, first, end);
	else
		add_calls(answer, batch, first, end);
}

static void finish(struct answer *answer)
{
	const char *filters = answer->trace->info.filtered;

	if (filters && strstr(filters, "--syscall") &&
	    trace_type(answer->trace, EVENT_TRACE_OMITTED)->total)
		answer_note(answer, "the calls that --syscall left out are counted, but not timed");
}

static const struct question tasks_question = {
	.layout = { "tasks", "Tasks by time in system calls", LAYOUT_COLUMNS(columns) },
	.order = { { BIT(TOTAL), DESCENDING }, { BIT(CALLS), DESCENDING } },
	.rank = 200,
	.divisible = true,
	.open = want,
	.add = add,
	.finish = finish,
};
REGISTER(questions, tasks_question);

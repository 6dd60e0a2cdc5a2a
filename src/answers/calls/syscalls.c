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
	if (!answer->trace->info.live)
		answer_want(answer, EVENT_TRACE_OMITTED, ALL_FIELDS);
}

/* A filter has left these calls out of the trace. Those of one name are all timed, or none. */
static void add_omitted(struct answer *answer, const struct batch *batch, uint32_t first,
			uint32_t end)
{
	for (uint32_t i = first; i < end; i++) {
		if (batch->type[i] != EVENT_TRACE_OMITTED)
			continue;
		struct row omitted = batch_row(batch, i);

		if (!row_get(omitted, OMITTED_CALLS))
			continue;
		struct answer_row *row =
			ANSWER_ROW(answer, batch->task_info[i], row_get(omitted, OMITTED_SYSCALL));

		row->values[CALLS] += row_get(omitted, OMITTED_CALLS);
		row->values[ERRORS] += row_get(omitted, OMITTED_ERRORS);
		row->values[TOTAL] += row_get(omitted, OMITTED_TOTAL);
		answer_raise(row, LONGEST, row_get(omitted, OMITTED_MAX));
		if (!row_has(omitted, OMITTED_TOTAL))
			row->nulls |= BIT(TOTAL) | BIT(MEAN) | BIT(LONGEST);
	}
}

/* A batch has few names, so each is added up in a small array before its row is looked for. */
#define TALLIES 64

struct tally {
	uint64_t identity; /* a task_info and a name */
	uint64_t calls, errors, total, longest;
};

static NOT_INLINE void hand_over(struct answer *answer, struct tally *tally, uint64_t next)
{
	if (tally->calls) {
		struct answer_row *row =
			ANSWER_ROW(answer, tally->identity >> 32, (uint32_t)tally->identity);

		row->values[CALLS] += tally->calls;
		row->values[ERRORS] += tally->errors;
		row->values[TOTAL] += tally->total;
		answer_raise(row, LONGEST, tally->longest);
	}
	*tally = (struct tally){ next };
}

static void add_calls(struct answer *answer, const struct batch *batch, uint32_t first,
		      uint32_t end)
{
	const struct rows *calls = batch_rows(batch, RESULT_SYSCALLS);
	const uint64_t *names = calls->columns[SYSCALLS_NAME], *rets = calls->columns[SYSCALLS_RET];
	const uint64_t *durations = calls->columns[SYSCALLS_DURATION];
	const struct batch in = *batch;
	struct tally tallies[TALLIES] = { 0 };

	for (size_t i = first; i < end; i++) {
		if (in.type[i] != RESULT_SYSCALLS)
			continue;
		size_t row = in.row[i];
		uint64_t identity = (uint64_t)in.task_info[i] << 32 | names[row];
		struct tally *tally = &tallies[identity * UINT64_C(0x9e3779b97f4a7c15) >> 58];

		if (UNLIKELY(tally->identity != identity))
			hand_over(answer, tally, identity);
		tally->calls++;
		tally->errors += result_is_error(rets[row]); /* 0 where it is absent */
		tally->total += durations[row];
		tally->longest = MAX(tally->longest, durations[row]);
	}
	for (size_t i = 0; i < TALLIES; i++)
		hand_over(answer, &tallies[i], 0);
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	if (first < batch->first_result)
		add_omitted(answer, batch, first, end);
	else
		add_calls(answer, batch, first, end);
}

static void derive(struct answer *answer, struct answer_row *row)
{
	row->values[MEAN] = row->values[TOTAL] / MAX(row->values[CALLS], 1);
	/* In a window, the longest of the omitted calls may not be known. */
	if (row->values[LONGEST] < row->values[MEAN])
		row->nulls |= BIT(LONGEST);
}

static const struct question syscalls_question = {
	.layout = { "syscalls", "System calls by total time", LAYOUT_COLUMNS(columns) },
	.order = { { BIT(TOTAL), DESCENDING },
		   { BIT(CALLS), DESCENDING },
		   { BIT(NAME), ASCENDING } },
	.rank = 100,
	.divisible = true,
	.open = want,
	.add = add,
	.derive = derive,
};
REGISTER(questions, syscalls_question);

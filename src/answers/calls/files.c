/* The calls on each file, as programs saw them: cached or not. */
#include "answers/answer.h"

enum {
	READ_BYTES,
	WRITE_BYTES,
	OPENS,
	READS,
	WRITES,
	SYNCS,
	TOTAL,
	PATH
};

static const struct column columns[] = {
	[READ_BYTES] = { "read_bytes", FIELD_SIZE, COLUMN_SUM, "READ" },
	[WRITE_BYTES] = { "write_bytes", FIELD_SIZE, COLUMN_SUM, "WRITTEN" },
	[OPENS] = { "opens", FIELD_UINT, COLUMN_TALLY },
	[READS] = { "reads", FIELD_UINT, COLUMN_TALLY },
	[WRITES] = { "writes", FIELD_UINT, COLUMN_TALLY },
	[SYNCS] = { "syncs", FIELD_UINT, COLUMN_TALLY },
	[TOTAL] = { "total", FIELD_DURATION, COLUMN_SUM },
	[PATH] = { "path", FIELD_STRING },
};

static const unsigned tally_of[] = {
	[EVENT_FILE_OPEN] = OPENS,
	[EVENT_FILE_READ] = READS,
	[EVENT_FILE_WRITE] = WRITES,
	[EVENT_FILE_SYNC] = SYNCS,
};

static void want(struct answer *answer)
{
	for (type_id type = EVENT_FILE_OPEN; type <= EVENT_FILE_SYNC; type++)
		answer_want(answer, type, BIT(FILE_PATH) | BIT(FILE_RET) | BIT(FILE_DURATION));
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	for (uint32_t i = first; i < end; i++) {
		type_id type = batch->type[i];

		if (type < EVENT_FILE_OPEN || type > EVENT_FILE_SYNC)
			continue;
		struct row call = batch_row(batch, i);
		uint64_t path = row_get(call, FILE_PATH);
		int64_t ret = (int64_t)row_get(call, FILE_RET);

		if (!path || (type == EVENT_FILE_OPEN && ret < 0))
			continue;
		struct answer_row *row = ANSWER_ROW(answer, batch->task_info[i], path);

		row->values[tally_of[type]]++;
		row->values[TOTAL] += row_get(call, FILE_DURATION);
		if (type == EVENT_FILE_READ && ret > 0)
			row->values[READ_BYTES] += (uint64_t)ret;
		if (type == EVENT_FILE_WRITE && ret > 0)
			row->values[WRITE_BYTES] += (uint64_t)ret;
	}
}

static const struct question files_question = {
	.layout = { "files", "Files by bytes read and written", LAYOUT_COLUMNS(columns) },
	.order = { { BIT(READ_BYTES) | BIT(WRITE_BYTES), DESCENDING }, { BIT(TOTAL), DESCENDING } },
	.rank = 300,
	.divisible = true,
	.open = want,
	.add = add,
};
REGISTER(questions, files_question);

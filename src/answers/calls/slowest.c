/* The slowest system calls and calls of kernel functions, with those that never return. */
#include <assert.h>

#include "answers/answer.h"
#include "event/calls/decoded.h"
#include "stages/waits/classify.h"

enum {
	TIME,
	DURATION,
	CALL,
	SYSCALL,
	FUNCTION,
	RET,
	OUTCOME,
	UNFINISHED,
	TASK,
	SUMMARY_COLUMNS = TASK + 4,
	PATH = SUMMARY_COLUMNS,
	PEER,
	WAITS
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
	[TASK] = TASK_COLUMN,
	COMM_COLUMN,
	PID_COLUMN,
	TID_COLUMN,
	[PATH] = { "path", FIELD_STRING },
	[PEER] = { "peer", FIELD_STRING },
	[WAITS] = { "waits", FIELD_BOOL },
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

/* The calls that a described list knows by their names, for speed. */
enum habit {
	HABIT_UNKNOWN,
	HABIT_WORKS,
	HABIT_WAITS,
	HABIT_READS /* waits or works, as its file does */
};

struct described {
	bool only_work;
	bool names_files;       /* so a read that returned without a path was not of a file */
	VECTOR(uint8_t) habits; /* by the string_id of a name */
};

static void want_described(struct answer *answer)
{
	const struct trace *trace = answer->trace;
	const struct event_type *reads = trace_type(trace, EVENT_FILE_READ);
	struct described *described = answer->state;
	bool has_paths = trace_is_decoded(trace);

	described->names_files = trace->info.live ? reads->wanted : reads->total != 0;
	want(answer);
	for (type_id type = EVENT_FILE_OPEN; type <= EVENT_FILE_SYNC; type++)
		if (trace->info.surveyed ? trace_type(trace, type)->total
					 : trace_type(trace, type)->wanted)
			has_paths = true;
	if (has_paths)
		answer_want(answer, RESULT_SYSCALLS, BIT(SYSCALLS_PATH) | BIT(SYSCALLS_PEER));
	if (trace_is_decoded(trace))
		answer_want(answer, RESULT_UNFINISHED, BIT(UNFINISHED_PATH) | BIT(UNFINISHED_PEER));
}

static void want_work(struct answer *answer)
{
	struct described *described = answer->state;

	described->only_work = true;
	want_described(answer);
}

static enum habit habit_of(const char *syscall)
{
	if (call_mostly_waits(syscall) || !strncmp(syscall, "recv", strlen("recv")))
		return HABIT_WAITS;
	return !strcmp(syscall, "read") || !strcmp(syscall, "readv") ? HABIT_READS : HABIT_WORKS;
}

/* A read from a pipe, a socket or a terminal lasts until someone else writes. */
static bool is_wait(struct answer *answer, struct row call, bool returned)
{
	static const char *const streams[] = { "pipe:", "socket:", "anon_inode:", "/dev/pts/",
					       "/dev/tty" };
	struct described *described = answer->state;
	uint64_t name = row_value(call, SYSCALLS_NAME);
	uint8_t *habit = VECTOR_AT(described->habits, name);

	if (!*habit)
		*habit = (uint8_t)habit_of(trace_string(answer->trace, name)->text);
	if (*habit != HABIT_READS)
		return *habit == HABIT_WAITS;
	if (!row_get(call, SYSCALLS_PATH) && returned && described->names_files)
		return true;
	for (size_t i = 0; i < ARRAY_COUNT(streams); i++)
		if (!strncmp(trace_string(answer->trace, row_get(call, SYSCALLS_PATH))->text,
			     streams[i], strlen(streams[i])))
			return true;
	return row_get(call, SYSCALLS_PEER) != 0;
}

static void list_call(struct answer *answer, const struct batch *batch, uint32_t result)
{
	const struct described *described = answer->question->state_size ? answer->state : NULL;
	type_id type = batch->type[result];
	struct row call = batch_row(batch, result);
	bool waits =
		described && type != RESULT_CALLS && is_wait(answer, call, type == RESULT_SYSCALLS);

	if (waits && described->only_work)
		return;
	struct answer_row *row = answer_list(answer, batch->task_info[result]);

	row->values[TIME] = (uint64_t)batch->time[result];
	answer_copy(row, DURATION, call, SYSCALLS_DURATION);
	answer_copy(row, CALL, call, SYSCALLS_NAME);
	answer_copy(row, type == RESULT_CALLS ? FUNCTION : SYSCALL, call, SYSCALLS_NAME);
	answer_copy(row, RET, call, SYSCALLS_RET);
	if (type == RESULT_UNFINISHED) {
		row->values[OUTCOME] = trace_name(answer->trace, "unfinished");
		row->values[UNFINISHED] = true;
	}
	if (described && type != RESULT_CALLS) {
		answer_copy(row, PATH, call, SYSCALLS_PATH);
		answer_copy(row, PEER, call, SYSCALLS_PEER);
		row->values[WAITS] = waits;
	}
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	const struct rows *calls = batch_rows(batch, RESULT_SYSCALLS);
	const uint64_t *durations = calls ? calls->columns[SYSCALLS_DURATION] : NULL;
	const type_id *types = batch->type;
	const uint32_t *rows = batch->row;
	uint64_t bar = answer->bar;

	for (uint32_t i = first; i < end; i++) {
		if (LIKELY(types[i] == RESULT_SYSCALLS && durations && durations[rows[i]] < bar))
			continue;
		if (types[i] != RESULT_SYSCALLS && types[i] != RESULT_CALLS &&
		    types[i] != RESULT_UNFINISHED)
			continue;
		if (row_value(batch_row(batch, i), SYSCALLS_DURATION) >= bar)
			list_call(answer, batch, i);
		bar = answer->bar;
	}
}

static void release(struct answer *answer)
{
	struct described *described = answer->state;

	VECTOR_FREE(described->habits);
}

#define SLOWEST_FIRST                                                                              \
	.order = { { BIT(DURATION), DESCENDING }, { BIT(TIME), ASCENDING } }, .lists = true,       \
	.add = add

static const struct question slowest_question = {
	.layout = { "slowest", "Slowest calls", columns, SUMMARY_COLUMNS },
	SLOWEST_FIRST,
	.rank = 700,
	.open = want,
};
REGISTER(questions, slowest_question);

/* These two also name each call's file or peer, which costs time, and know which calls only wait.
 */
static const struct question slow_calls_question = {
	.layout = { "slow_calls", "Slowest calls", LAYOUT_COLUMNS(columns) },
	SLOWEST_FIRST,
	.state_size = sizeof(struct described),
	.open = want_described,
	.close = release,
};
REGISTER(questions, slow_calls_question);

static const struct question slow_work_question = {
	.layout = { "slow_work", "Slowest calls that do work", LAYOUT_COLUMNS(columns) },
	SLOWEST_FIRST,
	.state_size = sizeof(struct described),
	.open = want_work,
	.close = release,
};
REGISTER(questions, slow_work_question);

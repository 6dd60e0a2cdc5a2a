/* The calls on sockets, and the bytes that they moved, for each remote end. */
#include "answers/answer.h"
#include "event/calls/decoded.h"

enum {
	READ_BYTES,
	WRITE_BYTES,
	CALLS,
	TOTAL,
	LONGEST,
	PEER
};

static const struct column columns[] = {
	[READ_BYTES] = { "read_bytes", FIELD_SIZE, COLUMN_SUM, "READ" },
	[WRITE_BYTES] = { "write_bytes", FIELD_SIZE, COLUMN_SUM, "WRITTEN" },
	[CALLS] = { "calls", FIELD_UINT, COLUMN_TALLY },
	[TOTAL] = { "total", FIELD_DURATION, COLUMN_SUM },
	[LONGEST] = { "max", FIELD_DURATION, COLUMN_MAX },
	[PEER] = { "peer", FIELD_STRING, COLUMN_LATE },
};

static void want(struct answer *answer)
{
	uint64_t fields = BIT(SYSCALLS_NAME) | BIT(SYSCALLS_DURATION) | BIT(SYSCALLS_LOCAL) |
			  BIT(SYSCALLS_PEER);

	if (!trace_is_decoded(answer->trace))
		return;
	answer_want(answer, RESULT_SYSCALLS,
		    fields | BIT(SYSCALLS_READ_BYTES) | BIT(SYSCALLS_WRITE_BYTES));
	answer_want(answer, RESULT_UNFINISHED, fields);
	answer_want(answer, EVENT_SOCKET_TRANSFER, ALL_FIELDS);
}

/* The clients of a Unix socket mostly have no names, and then share a row. */
static string_id remote_end(struct trace *trace, uint64_t local, uint64_t peer, bool moves_bytes)
{
	const char *name = trace_string(trace, local)->text;

	if (peer || !local || !moves_bytes || !socket_name_is_unix(name))
		return (string_id)peer;
	AUTO(free) char *clients = memory_format("clients of %s", name);

	return trace_name(trace, clients);
}

/* The wait for a new connection is not the fault of the client that ends it. */
static bool accepts(const struct trace *trace, struct row call)
{
	return !strncmp(trace_string(trace, row_value(call, SYSCALLS_NAME))->text, "accept", 6);
}

static void add_call(struct answer *answer, task_info_id who, struct row call, bool returned)
{
	uint64_t bytes = returned ? BIT(SYSCALLS_READ_BYTES) | BIT(SYSCALLS_WRITE_BYTES) : 0;
	string_id peer = remote_end(answer->trace, row_get(call, SYSCALLS_LOCAL),
				    row_get(call, SYSCALLS_PEER), row_present(call) & bytes);

	if (!peer)
		return;
	struct answer_row *row = ANSWER_ROW(answer, who, peer);
	uint64_t duration = accepts(answer->trace, call) ? 0 : row_value(call, SYSCALLS_DURATION);

	row->values[CALLS]++;
	row->values[TOTAL] += duration;
	answer_raise(row, LONGEST, duration);
	if (returned) {
		row->values[READ_BYTES] += row_get(call, SYSCALLS_READ_BYTES);
		row->values[WRITE_BYTES] += row_get(call, SYSCALLS_WRITE_BYTES);
	}
}

static void add_transfer(struct answer *answer, task_info_id who, struct row transfer)
{
	string_id peer = remote_end(answer->trace, row_get(transfer, TRANSFER_LOCAL),
				    row_get(transfer, TRANSFER_PEER), true);

	if (!peer)
		return;
	struct answer_row *row = ANSWER_ROW(answer, who, peer);

	row->values[READ_BYTES] += row_get(transfer, TRANSFER_READ_BYTES);
	row->values[WRITE_BYTES] += row_get(transfer, TRANSFER_WRITE_BYTES);
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	for (uint32_t i = first; i < end; i++) {
		type_id type = batch->type[i];

		if (type == RESULT_SYSCALLS || type == RESULT_UNFINISHED)
			add_call(answer, batch->task_info[i], batch_row(batch, i),
				 type == RESULT_SYSCALLS);
		else if (type == EVENT_SOCKET_TRANSFER)
			add_transfer(answer, batch->task_info[i], batch_row(batch, i));
	}
}

static void if_empty(struct answer *answer)
{
	if (!trace_is_decoded(answer->trace))
		answer_note(answer, "this trace names no peers (record with --decode)");
}

static const struct question peers_question = {
	.layout = { "peers", "Peers by time in calls", LAYOUT_COLUMNS(columns) },
	.order = { { BIT(TOTAL), DESCENDING }, { BIT(READ_BYTES) | BIT(WRITE_BYTES), DESCENDING } },
	.rank = 350,
	.divisible = true,
	.open = want,
	.add = add,
	.if_empty = if_empty,
};
REGISTER(questions, peers_question);

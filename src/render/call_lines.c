/*
 *	   0.001203456  812  openat(AT_FDCWD</srv>, "a.conf", O_RDONLY) = 3</srv/a.conf> <0.000012>
 *
 * A line is written when its call returns, so it is never split in two. The time is the entry's.
 */
#include "render/call_lines.h"

#include "base/digits.h"
#include "base/escape.h"
#include "base/units.h"
#include "event/calls/decoded.h"
#include "event/codes.h"
#include "event/stack.h"

#define SECONDS_WIDTH 4
#define TID_WIDTH 8

struct call_lines {
	const struct style *style;
	struct event_lines *events;
	bool any_line;
};

struct call_lines *call_lines_create(const struct style *style, struct event_lines *events)
{
	struct call_lines *lines = NEW(struct call_lines);

	*lines = (struct call_lines){ style, events };
	return lines;
}

void call_lines_destroy(struct call_lines *lines)
{
	free(lines);
}

static void begin_line(struct call_lines *lines, struct buffer *out, const struct batch *batch,
		       uint32_t index)
{
	char *at = buffer_reserve(out, 2 * NUMBER_ROOM);

	at = PUT_LITERAL(put_time(at, lines->style, batch->time[index], SECONDS_WIDTH), " ");
	char *column = at + TID_WIDTH;

	at = put_int(at, trace_task_info(batch->trace, batch->task_info[index])->tid);
	do
		*at++ = ' ';
	while (at < column);
	buffer_commit(out, at);
	lines->any_line = true;
}

static bool is_printable(struct text text)
{
	unsigned char outside = 0;

	for (size_t i = 0; i < text.length; i++)
		outside |= (unsigned char)(text.data[i] - ' ') > '~' - ' ';
	return !outside;
}

/* The recorder has escaped these, and twice would double each backslash. But a file may be forged.
 */
static void add_escaped_once(struct buffer *out, struct text text)
{
	if (LIKELY(is_printable(text))) {
		buffer_add(out, text.data, text.length);
		return;
	}
	while (text.length) {
		const char *backslash = memchr(text.data, '\\', text.length);
		size_t run = backslash ? (size_t)(backslash - text.data) : text.length;

		escape_text(out, text.data, run);
		if (backslash) {
			buffer_add_char(out, '\\');
			run++;
		}
		text = (struct text){ text.data + run, text.length - run };
	}
}

static void add_field(struct buffer *out, const struct batch *batch, struct row row, unsigned field,
		      enum field_kind kind)
{
	add_escaped_once(out, batch_text(batch, kind, row_get(row, field)));
}

/* Seconds, to the microsecond. */
static void add_duration(struct buffer *out, struct row call)
{
	char *at = PUT_LITERAL(buffer_reserve(out, NUMBER_ROOM), " <");

	at = put_seconds(at, (int64_t)row_get(call, SYSCALLS_DURATION), 0) - 3;
	buffer_commit(out, PUT_LITERAL(at, ">"));
}

static void add_result(struct call_lines *lines, struct buffer *out, const struct batch *batch,
		       struct row call)
{
	uint64_t ret = row_get(call, SYSCALLS_RET);
	const char *meaning = result_is_error(ret) ? strerrordesc_np((int)-(int64_t)ret) : NULL;

	if (result_is_error(ret))
		add_colour(out, lines->style, COLOUR_RED);
	if (row_has(call, SYSCALLS_RESULT))
		add_field(out, batch, call, SYSCALLS_RESULT, FIELD_TEXT);
	else
		buffer_add_char(out, '?');
	if (meaning) {
		buffer_add_string(out, " (");
		buffer_add_string(out, meaning);
		buffer_add_char(out, ')');
	}
	if (result_is_error(ret))
		add_colour(out, lines->style, COLOUR_RESET);
}

static void add_frames(struct buffer *out, const struct trace *trace, uint64_t value)
{
	const struct stack *stack = stack_of(trace, value);

	for (uint32_t i = 0; i < stack->count; i++) {
		const struct string *label = stack_label(trace, stack, i);

		buffer_add_string(out, " > ");
		escape_text(out, label->text, label->length);
		buffer_add_char(out, '\n');
	}
}

static void add_call(struct call_lines *lines, struct buffer *out, const struct batch *batch,
		     uint32_t index)
{
	struct row call = batch_row(batch, index);

	begin_line(lines, out, batch, index);
	add_colour(out, lines->style, COLOUR_CYAN);
	add_field(out, batch, call, SYSCALLS_NAME, FIELD_STRING);
	add_colour(out, lines->style, COLOUR_RESET);
	buffer_add_char(out, '(');
	if (row_has(call, SYSCALLS_ARGS))
		add_field(out, batch, call, SYSCALLS_ARGS, FIELD_TEXT);
	else
		buffer_add_string(out, "...");
	buffer_add_string(out, ") = ");
	if (batch->type[index] == RESULT_SYSCALLS)
		add_result(lines, out, batch, call);
	else
		buffer_add_string(out, "? <unfinished>");
	add_duration(out, call);
	if (row_get(call, SYSCALLS_BEGAN_EARLIER))
		buffer_add_string(out, " (began before the trace)");
	buffer_add_char(out, '\n');
	if (row_has(call, SYSCALLS_USER_STACK))
		add_frames(out, batch->trace, row_value(call, SYSCALLS_USER_STACK));
}

/* exit and exit_group have no return, and so no row. */
static void add_last_call(struct call_lines *lines, struct buffer *out, const struct batch *batch,
			  uint32_t index)
{
	struct row entry = batch_row(batch, index);
	const char *name = trace_string(batch->trace, row_get(entry, SYSCALL_NAME))->text;

	if (LIKELY(*name != 'e') || (strcmp(name, "exit") != 0 && strcmp(name, "exit_group") != 0))
		return;
	begin_line(lines, out, batch, index);
	if (row_has(entry, SYSCALL_ARG0))
		buffer_printf(out, "%s(%d) = ?\n", name, (int)row_value(entry, SYSCALL_ARG0));
	else
		buffer_printf(out, "%s(...) = ?\n", name);
}

/* A command is traced from within its exec, so that call has no entry. */
static void add_first_exec(struct call_lines *lines, struct buffer *out, const struct batch *batch,
			   uint32_t index)
{
	struct row exec = batch_row(batch, index);

	if (lines->any_line || !batch->trace->info.command || !row_has(exec, EXEC_ARGV))
		return;
	begin_line(lines, out, batch, index);
	buffer_add_string(out, "execve(");
	quoted_add(out, batch_text(batch, FIELD_STRING, row_get(exec, EXEC_PATH)));
	buffer_add_string(out, ", ");
	quoted_list_add(out, batch_text(batch, FIELD_LIST, row_value(exec, EXEC_ARGV)),
			row_get(exec, EXEC_ARGV_CUT));
	buffer_add_string(out, ", ...) = 0\n");
}

static void add_notice(struct call_lines *lines, struct buffer *out, const struct batch *batch,
		       uint32_t index, const char *before, enum arg_type type, unsigned field)
{
	begin_line(lines, out, batch, index);
	buffer_add_string(out, before);
	argument_add(out, NULL, type, row_get(batch_row(batch, index), field));
	buffer_printf(out, " %.3s\n", before);
}

void call_lines_add(struct call_lines *lines, struct buffer *out, const struct batch *batch,
		    uint32_t index)
{
	switch (batch->type[index]) {
	case RESULT_SYSCALLS:
	case RESULT_UNFINISHED:
		add_call(lines, out, batch, index);
		break;
	case EVENT_SYSCALL_ENTRY:
		add_last_call(lines, out, batch, index);
		break;
	case EVENT_PROCESS_EXEC:
		add_first_exec(lines, out, batch, index);
		break;
	case EVENT_PROCESS_EXIT:
		if (row_has(batch_row(batch, index), EXIT_SIGNAL))
			add_notice(lines, out, batch, index, "+++ killed by ", ARG_SIGNAL,
				   EXIT_SIGNAL);
		else if (row_has(batch_row(batch, index), EXIT_CODE))
			add_notice(lines, out, batch, index, "+++ exited with ", ARG_INT,
				   EXIT_CODE);
		break;
	case EVENT_SIGNAL_DELIVER:
		add_notice(lines, out, batch, index, "--- ", ARG_SIGNAL, SIGNAL_NUMBER);
		break;
	case EVENT_TRACE_LOST:
		event_lines_add(lines->events, out, batch, index, index + 1);
		break;
	default:
		break;
	}
}

/* Takes the columns of a function graph off a line, each if it is there. */
#include "import/text/graph_line.h"

#include "base/scan.h"
#include "base/units.h"
#include "event/trace.h"

#define COMM_WIDTH 7
#define TASK_COLUMN_MAX 32

/* Commits to `rest` if a bar follows it. */
static bool end_column(struct cursor *in, struct cursor rest, struct graph_line *line)
{
	scan_blanks(&rest);
	if (!scan_char(&rest, '|'))
		return false;
	scan_blanks(&rest);
	*in = rest;
	line->bars++;
	return true;
}

static void take_times(struct cursor *in, struct graph_line *line)
{
	struct cursor rest = *in;
	unsigned places;
	int64_t time;

	if (scan_decimal(&rest, NS_PER_S, &time, &places) && places >= 6 &&
	    end_column(in, rest, line)) {
		line->head.time = time;
		line->has_time = true;
	}
	/* The latency tracers count from their start. A duration would have places. */
	rest = *in;
	if (scan_decimal(&rest, NS_PER_US, &time, &places) && !places &&
	    scan_text(&rest, " us |")) {
		struct cursor cpu = rest;
		uint64_t number;

		scan_blanks(&cpu);
		if (!scan_uint(&cpu, &number))
			return;
		if (!line->has_time)
			line->head.time = time;
		line->has_time = true;
		scan_blanks(&rest);
		*in = rest;
	}
}

static void take_cpu(struct cursor *in, struct graph_line *line)
{
	struct cursor rest = *in;
	uint32_t cpu;

	if (!scan_uint_below(&rest, CPUS_MAX, &cpu) || !scan_char(&rest, ')'))
		return;
	scan_blanks(&rest);
	line->head.cpu = cpu;
	*in = rest;
}

/* "sh-4802" */
static bool parse_task(struct cursor text, struct line_head *head)
{
	text = scan_trimmed(text);
	const uint8_t *dash = memrchr(text.at, '-', cursor_left(&text));
	uint32_t tid;

	if (!dash || cursor_left(&text) > TASK_COLUMN_MAX)
		return false;
	struct cursor digits = { dash + 1, text.end };

	if (!scan_uint_below(&digits, INT32_MAX, &tid) || cursor_left(&digits))
		return false;
	head->tid = (int32_t)tid;
	line_head_set_comm(head, (struct cursor){ text.at, dash }, COMM_WIDTH);
	return true;
}

static void take_task_and_flags(struct cursor *in, struct graph_line *line)
{
	struct cursor rest = *in, column;
	struct line_head flags = line->head;

	if (scan_until(&rest, '|', &column) && parse_task(column, &line->head)) {
		line->has_task = true;
		end_column(in, (struct cursor){ column.end, in->end }, line);
		flags = line->head;
	}
	rest = *in;
	if (line_head_take_flags(&rest, &flags) && end_column(in, rest, line))
		line->head = flags;
}

static void take_duration(struct cursor *in, struct graph_line *line)
{
	struct cursor rest = *in;
	unsigned places;

	if (scan_peek(&rest) && strchr("+!#*@$", scan_peek(&rest)))
		cursor_skip(&rest, 1);
	scan_blanks(&rest);
	if (scan_decimal(&rest, NS_PER_US, &line->duration, &places) && scan_blanks(&rest) &&
	    scan_text(&rest, "us"))
		line->has_duration = end_column(in, rest, line);
	else
		end_column(in, *in, line);
}

static void take_result(struct cursor in, struct graph_line *line)
{
	if (!scan_past(&in, "="))
		return;
	scan_blanks(&in);
	if (scan_starts(in, "0x"))
		line->has_result = scan_hex(&in, &line->result);
	else
		line->has_result = scan_int(&in, (int64_t *)&line->result);
}

/* What follows the call: a comment with a name, a caller or a result; or trace-cmd's "(ret=0)". */
static bool parse_remarks(struct cursor in, struct graph_line *line)
{
	scan_blanks(&in);
	if (!cursor_left(&in))
		return true;
	if (scan_text(&in, "/*")) {
		scan_blanks(&in);
		struct cursor rest = in, name = scan_name(&rest);

		if (line->step == GRAPH_RETURN && scan_peek(&rest) != '=')
			line->function = name;
		rest = in;
		if (scan_past(&rest, "<-"))
			line->caller = scan_word(&rest);
		if (!scan_past(&rest, "*/"))
			return false;
	} else if (scan_peek(&in) != '(') {
		return false;
	}
	take_result(in, line);
	return true;
}

static bool parse_call(struct cursor in, struct graph_line *line)
{
	struct cursor rest;

	if (scan_char(&in, '}')) {
		line->step = GRAPH_RETURN;
		return parse_remarks(in, line);
	}
	if (scan_text(&in, "/*")) {
		line->step = GRAPH_COMMENT;
		bool whole = scan_suffix(&in, "*/");

		line->head.body = scan_trimmed(in);
		return whole;
	}
	line->function = scan_name(&in);
	/* A module's name may come first, and arguments between the parentheses. */
	if (!cursor_left(&line->function) || !(scan_starts(in, "(") || scan_starts(in, " [")))
		return false;
	rest = in;
	if (scan_past(&rest, ") {"))
		line->step = GRAPH_ENTRY;
	else if (scan_past(&rest, ");"))
		line->step = GRAPH_LEAF;
	else
		return false;
	return parse_remarks(rest, line);
}

static bool parse_switch(struct cursor in, struct graph_line *line)
{
	struct cursor next = in;

	line->next = line->head;
	if (!scan_past(&next, " => ") || !parse_task(next, &line->next))
		return false;
	in.end = next.at - strlen(" => ");
	line->step = GRAPH_SWITCH;
	return parse_task(in, &line->head);
}

static struct graph_line empty_line(void)
{
	const struct cursor none = cursor_over(NULL, 0);
	const struct line_head head = {
		.comm = none, .tid = ID_UNKNOWN, .pid = ID_UNKNOWN, .cpu = CPU_UNKNOWN, .body = none
	};

	return (struct graph_line){ .head = head, .function = none, .caller = none };
}

bool graph_line_parse(struct cursor in, struct graph_line *line)
{
	*line = empty_line();
	scan_blanks(&in);
	take_times(&in, line);
	take_cpu(&in, line);
	if (!memchr(in.at, '|', cursor_left(&in)) && parse_switch(in, line))
		return true;
	take_task_and_flags(&in, line);
	if (scan_starts(in, "==========>") || scan_starts(in, "<==========") ||
	    scan_equals(in, "------------------------------------------")) {
		line->step = GRAPH_MARK;
		return true;
	}
	take_duration(&in, line);
	return parse_call(in, line);
}

bool graph_line_parse_report(const struct line_head *head, struct cursor in,
			     struct graph_line *line)
{
	*line = empty_line();
	line->head = *head;
	line->has_time = line->has_task = true;
	scan_blanks(&in);
	take_duration(&in, line);
	return line->bars && parse_call(in, line) && line->step != GRAPH_COMMENT;
}

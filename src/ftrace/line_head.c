/* A task's name may hold anything, so each number near the start is tried as the thread id. */
#include "ftrace/line_head.h"

#include "base/scan.h"
#include "base/units.h"
#include "event/trace.h"

#define COMM_LENGTH_MAX 15
#define COMM_COLUMNS 16
#define LATENCY_COMM_WIDTH 8
#define TID_COLUMN_MAX 128
#define PREEMPT_RESCHED 0x20
#define SOFTIRQS_OFF 0x80

static uint8_t flag_of(uint8_t letter, const char *letters, const uint8_t *flags)
{
	for (size_t i = 0; letters[i]; i++)
		if ((uint8_t)letters[i] == letter)
			return flags[i];
	return 0;
}

static uint8_t depth_of(uint8_t letter)
{
	if (is_digit(letter))
		return letter - '0';
	return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : 0;
}

bool line_head_take_flags(struct cursor *in, struct line_head *head)
{
	static const uint8_t masked[] = { FUNC_IRQS_OFF, FUNC_IRQS_OFF | SOFTIRQS_OFF,
					  SOFTIRQS_OFF };
	static const uint8_t resched[] = {
		FUNC_NEED_RESCHED | PREEMPT_RESCHED, FUNC_NEED_RESCHED, PREEMPT_RESCHED,
		FUNC_NEED_RESCHED | PREEMPT_RESCHED, FUNC_NEED_RESCHED, PREEMPT_RESCHED
	};
	static const uint8_t contexts[] = { FUNC_IN_HARDIRQ, FUNC_IN_SOFTIRQ,
					    FUNC_IN_HARDIRQ | FUNC_IN_SOFTIRQ, FUNC_IN_NMI,
					    FUNC_IN_NMI | FUNC_IN_HARDIRQ };
	struct cursor rest = *in;
	struct cursor letters = scan_name(&rest);
	size_t count = cursor_left(&letters);

	if (count < 3 || count > 8 || !strchr(".dDbX", letters.at[0]))
		return false;
	/* The real-time patches had a column for lazy preemption before the context. */
	size_t context = count > 5 ? 3 : 2;

	head->flags = flag_of(letters.at[0], "dDb", masked) |
		      flag_of(letters.at[1], "NnpBbL", resched) |
		      flag_of(letters.at[context], "hsHzZ", contexts);
	head->preempt = count > context + 1 ? depth_of(letters.at[context + 1]) : 0;
	if (count == 5)
		head->preempt |= (uint8_t)(depth_of(letters.at[4]) << 4);
	head->has_flags = true;
	*in = rest;
	return true;
}

void line_head_set_comm(struct line_head *head, struct cursor comm, size_t width)
{
	comm = scan_trimmed(comm);
	/* Such as an instance's name, or a log's own columns. */
	while (cursor_left(&comm) > COMM_LENGTH_MAX &&
	       (scan_past(&comm, ": ") || scan_past(&comm, "  ") || scan_past(&comm, " ")))
		scan_blanks(&comm);
	head->comm_may_be_cut = width < COMM_LENGTH_MAX && cursor_left(&comm) == width;
	if (scan_equals(comm, "<...>") || (head->by_perf && scan_starts(comm, ":")))
		comm.end = comm.at;
	head->comm = comm;
}

/* "365.592402:", "644852us+:" or "1234567:". */
static bool take_time(struct cursor *in, struct line_head *head)
{
	struct cursor rest = *in;
	unsigned places;
	uint64_t count;

	if (!scan_uint(&rest, &count))
		return false;
	if (scan_peek(&rest) == '.') {
		rest = *in;
		if (!scan_decimal(&rest, NS_PER_S, &head->time, &places) || places < 3)
			return false;
	} else if (scan_text(&rest, "us") && count < INT64_MAX / NS_PER_US) {
		head->time = (int64_t)count * NS_PER_US;
		/* A mark for the delay until the next line. */
		if (scan_peek(&rest) != ':')
			cursor_skip(&rest, 1);
	} else if (count < INT64_MAX && !head->by_perf) {
		head->time = (int64_t)count;
		head->in_ticks = true;
	} else {
		return false;
	}
	*in = rest;
	return scan_char(in, ':');
}

/* "(  171)" or "(-------)". */
static bool take_thread_group(struct cursor *in, struct line_head *head)
{
	uint32_t pid;

	scan_blanks(in);
	if (scan_uint_below(in, INT32_MAX, &pid) && pid)
		head->pid = (int32_t)pid;
	while (scan_char(in, '-'))
		continue;
	return scan_char(in, ')') && scan_blanks(in);
}

static bool take_verbose_columns(struct cursor *in, struct line_head *head)
{
	uint64_t flags, preempt, ignored;
	unsigned places;

	if (!scan_uint_below(in, CPUS_MAX, &head->cpu) || !scan_blanks(in) ||
	    !scan_uint(in, &flags) || !scan_blanks(in) || !scan_hex(in, &preempt) ||
	    !scan_blanks(in) || !scan_hex(in, &ignored) || !scan_text(in, " [") ||
	    !scan_hex(in, &ignored) || !scan_text(in, "] ") ||
	    !scan_decimal(in, NS_PER_MS, &head->time, &places) || !scan_text(in, "ms (+"))
		return false;
	head->by_perf = false;
	head->has_flags = true;
	head->flags = (uint8_t)flags;
	head->preempt = (uint8_t)preempt;
	return scan_past(in, "ms):");
}

/* "-0x9", from trace-cmd 3.3's report -R. */
static void take_raw_flags(struct cursor *in, struct line_head *head)
{
	uint64_t flags;

	if (!scan_starts(*in, "-0x") || !cursor_skip(in, 1) || !scan_hex(in, &flags))
		return;
	head->has_flags = true;
	head->flags = (uint8_t)flags;
}

/* What follows the thread id. `width` becomes that of the name's column. */
static bool take_columns(struct cursor *in, struct line_head *head, size_t *width)
{
	if (scan_char(in, '(') && !take_thread_group(in, head))
		return false;
	if (scan_char(in, '[')) {
		if (!scan_uint_below(in, CPUS_MAX, &head->cpu) && !scan_text(in, "-01"))
			return false;
		if (!scan_char(in, ']'))
			return false;
		take_raw_flags(in, head);
		scan_blanks(in);
		line_head_take_flags(in, head);
	} else if (!head->by_perf) {
		*width = LATENCY_COMM_WIDTH;
		if (!scan_uint_below(in, CPUS_MAX, &head->cpu))
			return false;
		scan_blanks(in);
		if (!line_head_take_flags(in, head))
			return false;
	} else {
		struct cursor start = *in;

		if (take_time(in, head))
			return true;
		*in = start;
		return take_verbose_columns(in, head);
	}
	scan_blanks(in);
	return take_time(in, head);
}

static bool parse_from(struct cursor line, const uint8_t *number, struct line_head *head)
{
	struct cursor in = { number, line.end }, comm = { line.at, number - 1 };
	size_t width = COMM_LENGTH_MAX;
	uint32_t tid, thread;

	if (!scan_uint_below(&in, INT32_MAX, &tid))
		return false;
	*head = (struct line_head){ .tid = (int32_t)tid, .pid = ID_UNKNOWN, .cpu = CPU_UNKNOWN };
	head->by_perf = number[-1] != '-';
	/* perf has -1 for a task that has exited. */
	if (!head->by_perf && tid == 1 && cursor_left(&comm) && is_blank(comm.end[-1])) {
		head->by_perf = true;
		head->tid = ID_UNKNOWN;
	}
	if (head->by_perf && scan_char(&in, '/')) {
		head->pid = head->tid;
		if (scan_uint_below(&in, INT32_MAX, &thread))
			head->tid = (int32_t)thread;
		else if (scan_text(&in, "-1"))
			head->tid = ID_UNKNOWN;
	}
	if (!scan_blanks(&in) || !take_columns(&in, head, &width))
		return false;
	line_head_set_comm(head, comm, width);
	head->body = scan_trimmed(in);
	return true;
}

bool line_head_parse(struct cursor line, struct line_head *head)
{
	const uint8_t *end = line.at + MIN(cursor_left(&line), TID_COLUMN_MAX);

	if (line.at == end)
		return false;
	/* Where the padding is intact, it tells the name's end, even of one that looks like a head.
	 */
	if (end - line.at > COMM_COLUMNS + 1 && line.at[0] == ' ' && line.at[COMM_COLUMNS] == '-' &&
	    parse_from(line, line.at + COMM_COLUMNS + 1, head))
		return true;
	for (const uint8_t *at = line.at + 1; at < end; at++)
		if (is_digit(*at) && (at[-1] == '-' || is_blank(at[-1])) &&
		    parse_from(line, at, head))
			return true;
	return false;
}

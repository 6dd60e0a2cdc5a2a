/* The table of patterns, and a matcher that backtracks only over names and texts. */
#include "import/text/patterns.h"

#include "base/scan.h"

#define COMM_LENGTH_MAX 31
#define STATE_PREEMPTED 0x100

/* clang-format off */
#define SWITCH "prev_comm prev_pid prev_prio prev_state next_comm next_pid next_prio"
#define WAKEUP "comm pid prio target_cpu"
#define EXTENT "dev rwbs sector nr_sector"
#define REQUEST "dev rwbs bytes cmd sector nr_sector comm"
#define REQUEST_END "dev rwbs cmd sector nr_sector error"

const struct text_pattern text_patterns[] = {
	{ "raw_syscalls", "sys_enter", "NR %d (%A)", "id args" },
	{ "raw_syscalls", "sys_exit", "NR %d = %d", "id ret" },

	{ "sched", "sched_switch",
	  "prev_comm=%c prev_pid=%d prev_prio=%d prev_state=%S ==> "
	  "next_comm=%c next_pid=%d next_prio=%d", SWITCH },
	{ .pattern = "%c:%d [%d] %S ==> %c:%d [%d]", SWITCH },
	{ "sched", "sched_wakeup sched_wakeup_new sched_waking",
	  "comm=%c pid=%d prio=%d target_cpu=%d", WAKEUP },
	{ .pattern = "comm=%c pid=%d prio=%d success=%* target_cpu=%d", WAKEUP },
	{ .pattern = "%c:%d [%d]%_CPU:%d", WAKEUP },
	{ "sched", "sched_process_fork", "comm=%c pid=%d child_comm=%c child_pid=%d",
	  "parent_comm parent_pid child_comm child_pid" },
	{ "sched", "sched_process_exec", "filename=%s pid=%d old_pid=%d", "filename pid old_pid" },
	{ "sched", "sched_process_exit", "comm=%c pid=%d prio=%d", "comm pid prio" },
	{ "task", "task_newtask", "pid=%d comm=%c clone_flags=%x oom_score_adj=%d",
	  "pid comm clone_flags oom_score_adj" },
	{ "task", "task_rename", "pid=%d oldcomm=%c newcomm=%c oom_score_adj=%d",
	  "pid oldcomm newcomm oom_score_adj" },
	{ .pattern = "oldcomm=%c newcomm=%c oom_score_adj=%d", "oldcomm newcomm oom_score_adj" },

	{ "block", "block_bio_queue block_getrq block_sleeprq block_bio_backmerge "
		   "block_bio_frontmerge block_bio_bounce",
	  "%D %w %u + %u [%c]", EXTENT " comm" },
	{ "block", "block_rq_insert block_rq_issue block_rq_merge block_io_start block_io_done",
	  "%D %w %u (%s) %u + %u [%c]", REQUEST },
	{ .pattern = "%D %w %u (%s) %u + %u %* [%c]", REQUEST },
	{ "block", "block_rq_complete block_rq_requeue block_rq_error",
	  "%D %w (%s) %u + %u [%d]", REQUEST_END },
	{ .pattern = "%D %w (%s) %u + %u %* [%d]", REQUEST_END },
	{ "block", "block_bio_complete", "%D %w %u + %u [%d]", EXTENT " error" },
	{ "block", "block_split", "%D %w %u / %u [%c]", "dev rwbs sector new_sector comm" },
	{ "block", "block_bio_remap block_rq_remap", "%D %w %u + %u <- (%D) %u",
	  EXTENT " old_dev old_sector" },
	{ "block", "block_plug", "[%c]", "comm" },
	{ "block", "block_unplug", "[%c] %d", "comm nr_rq" },

	{ "exceptions", "page_fault_user page_fault_kernel", "address=%x ip=%w%_error_code=%x",
	  "address ip error_code" },
	{ .pattern = "address=%w%_error_code=%x", "symbol error_code" },
	{ "net", "netif_receive_skb", "dev=%w skbaddr=%* len=%u", "name len" },
	{ "net", "net_dev_start_xmit", "dev=%w %_ protocol=%x ip_summed=%d len=%u",
	  "name protocol ip_summed len" },
	{ "signal", "signal_generate", "sig=%d errno=%d code=%d comm=%c pid=%d grp=%d res=%d",
	  "sig errno code comm pid group result" },
	{ "signal", "signal_deliver", "sig=%d errno=%d code=%d sa_handler=%x sa_flags=%x",
	  "sig errno code sa_handler sa_flags" },
	{ "irq", "irq_handler_entry", "irq=%d name=%s", "irq name" },
	{ "irq", "irq_handler_exit", "irq=%d ret=%H", "irq ret" },
	{ "irq", "softirq_entry softirq_exit softirq_raise", "vec=%u", "vec" },
	{ 0 },
};
/* clang-format on */

static enum value_kind kind_of(char conversion)
{
	switch (conversion) {
	case 'u':
		return VALUE_UNSIGNED;
	case 'x':
		return VALUE_HEX;
	case 'D':
		return VALUE_DEVICE;
	case 'c':
	case 'w':
		return VALUE_NAME;
	case 's':
		return VALUE_TEXT;
	case 'A':
		return VALUE_ARGUMENTS;
	default:
		return VALUE_SIGNED;
	}
}

static bool is_kept(char conversion)
{
	return conversion != '*' && conversion != '_';
}

void text_pattern_describe(const struct text_pattern *pattern, struct text_values *values)
{
	struct cursor fields = cursor_over(pattern->fields, strlen(pattern->fields));

	values->count = 0;
	for (const char *at = pattern->pattern; (at = strchr(at, '%')); at++) {
		if (!is_kept(at[1]))
			continue;
		values->items[values->count++] =
			(struct text_value){ kind_of(at[1]), .field = scan_word(&fields) };
		scan_blanks(&fields);
	}
}

/*
 * Gives the bits of today's kernels. Older kernels print a second letter, as in "D|K", and an 'x'
 * for a task that is dead. The plugins go by such a kernel's table, so their 'W' is today's 'I'.
 */
static bool take_state(struct cursor *in, uint64_t *state)
{
	static const char letters[] = "SDTtXZPI";
	struct cursor word = scan_word(in);
	uint8_t letter = scan_peek(&word);

	if (is_digit(letter))
		return scan_uint(&word, state);
	if (letter == 'R') {
		*state = scan_suffix(&word, "+") ? STATE_PREEMPTED : 0;
		return true;
	}
	if (letter == 'W' || scan_equals(word, "D|N"))
		letter = 'I';
	else if (letter == 'x')
		letter = 'X';
	else if (letter == 'K')
		letter = 'D';
	const char *place = letter ? strchr(letters, letter) : NULL;

	*state = place ? BIT(place - letters) : 0;
	return place;
}

static bool take_device(struct cursor *in, uint64_t *device)
{
	uint32_t major, minor;

	if (!scan_uint_below(in, BIT(12), &major) || !scan_char(in, ',') ||
	    !scan_uint_below(in, BIT(20), &minor))
		return false;
	*device = device_number(major, minor);
	return true;
}

static bool take_arguments(struct cursor *in, uint64_t *arguments)
{
	for (unsigned i = 0; i < SYSCALL_ARGS; i++)
		if ((i && !(scan_char(in, ',') && scan_blanks(in))) || !scan_hex(in, &arguments[i]))
			return false;
	return true;
}

/* For the conversions that know where they end. */
static bool take_value(struct cursor *in, char conversion, struct text_value *value,
		       uint64_t *arguments)
{
	switch (conversion) {
	case 'd':
		return scan_int(in, (int64_t *)&value->number);
	case 'u':
		return scan_uint(in, &value->number);
	case 'x':
		return scan_hex(in, &value->number);
	case 'D':
		return take_device(in, &value->number);
	case 'S':
		return take_state(in, &value->number);
	case 'A':
		return take_arguments(in, arguments);
	case 'H':
		value->number = scan_text(in, "handled");
		return value->number || scan_text(in, "unhandled");
	default:
		value->text = scan_word(in);
		return cursor_left(&value->text);
	}
}

static bool match_from(const char *pattern, struct cursor in, struct text_values *values,
		       unsigned count);

/* Takes as little as lets the rest match. `pattern` is at the conversion's letter. */
static bool match_text(const char *pattern, struct cursor in, struct text_values *values,
		       unsigned count)
{
	size_t most =
		*pattern == 'c' ? MIN(cursor_left(&in), COMM_LENGTH_MAX + 1) : cursor_left(&in);
	const uint8_t *end = in.end;

	if (pattern[1]) {
		for (end = in.at;; end++) {
			end = memchr(end, pattern[1], most - (size_t)(end - in.at));
			if (!end)
				return false;
			/* A run of blanks is tried once. */
			if (pattern[1] == ' ' && end > in.at && end[-1] == ' ')
				continue;
			if (match_from(pattern + 1, (struct cursor){ end, in.end }, values,
				       count + is_kept(*pattern)))
				break;
		}
	} else {
		values->count = count + 1;
	}
	if (is_kept(*pattern)) {
		values->items[count].kind = kind_of(*pattern);
		values->items[count].text = (struct cursor){ in.at, end };
	}
	return true;
}

static bool match_from(const char *pattern, struct cursor in, struct text_values *values,
		       unsigned count)
{
	for (; *pattern; pattern++) {
		if (*pattern != '%') {
			if (*pattern == ' ' ? !scan_blanks(&in) : !scan_char(&in, *pattern))
				return false;
			continue;
		}
		pattern++;
		if (*pattern == 'c' || *pattern == 's' || *pattern == '_')
			return match_text(pattern, in, values, count);
		values->items[count].kind = kind_of(*pattern);
		if (!take_value(&in, *pattern, &values->items[count], values->arguments))
			return false;
		count += is_kept(*pattern);
	}
	values->count = count;
	return !cursor_left(&in) || is_blank(*in.at);
}

bool text_pattern_match(const struct text_pattern *pattern, struct cursor text,
			struct text_values *values)
{
	return match_from(pattern->pattern, text, values, 0);
}

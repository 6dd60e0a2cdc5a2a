/*
 * A tracepoint that has a pattern must match it. A system call's own has a form of its own. Any
 * other gives its KEY=VALUE pairs as fields, or else its whole text as one.
 */
#include "import/text/tracepoints.h"

#include <xxhash.h>

#include "base/scan.h"
#include "import/text/patterns.h"

#define TEXT(literal) cursor_over(literal, sizeof(literal) - 1)
#define NAME_LENGTH_MAX 100
#define NO_SYSCALL UINT64_MAX

/* Where the system is not the first word of the event's name. */
static const struct {
	const char *prefix, *system;
} systems[] = {
	{ "hrtimer_", "timer" },
	{ "itimer_", "timer" },
	{ "tick_stop", "timer" },
	{ "cpu_", "power" },
	{ "cpuhp_", "cpuhp" },
	{ "clock_", "power" },
	{ "suspend_resume", "power" },
	{ "device_pm_", "power" },
	{ "pstate_", "power" },
	{ "wakeup_source_", "power" },
	{ "mm_vmscan_", "vmscan" },
	{ "mm_shrink_", "vmscan" },
	{ "mm_compaction_", "compaction" },
	{ "mm_filemap_", "filemap" },
	{ "mm_lru_", "pagemap" },
	{ "mm_migrate_", "migrate" },
	{ "mm_page_", "kmem" },
	{ "kmalloc", "kmem" },
	{ "kfree_skb", "skb" },
	{ "kfree", "kmem" },
	{ "rss_stat", "kmem" },
	{ "consume_skb", "skb" },
	{ "netif_", "net" },
	{ "napi_gro_", "net" },
	{ "inet_sock_", "sock" },
	{ "tasklet_", "irq" },
	{ "local_timer_", "irq_vectors" },
	{ "reschedule_", "irq_vectors" },
	{ "call_function_", "irq_vectors" },
	{ "irq_work_", "irq_vectors" },
	{ "contention_", "lock" },
	{ "balance_dirty_pages", "writeback" },
	{ "global_dirty_state", "writeback" },
	{ "wbc_", "writeback" },
	{ "io_uring_", "io_uring" },
	{ "x86_fpu_", "x86_fpu" },
	{ "mmap_lock_", "mmap_lock" },
	{ "mark_victim", "oom" },
	{ "read_msr", "msr" },
	{ "write_msr", "msr" },
	{ "console", "printk" },
	{ "dma_fence_", "dma_fence" },
};

struct known_event {
	const struct text_pattern *pattern;
	uint32_t format;
	bool is_last; /* of the event's patterns, which stand together */
};

struct text_tracepoints {
	struct text_records *records;
	const struct arch *arch;
	VECTOR(struct known_event) known;
	struct map known_by_name; /* to the index of the first */
	struct map syscall_numbers;
};

static uint64_t hash_of(struct cursor name)
{
	return XXH3_64bits(name.at, cursor_left(&name));
}

/* Returns the row after the last of the event's patterns. */
static const struct text_pattern *add_known(struct text_tracepoints *tracepoints,
					    const struct text_pattern *row, struct cursor name)
{
	struct cursor system = cursor_over(row->system, strlen(row->system));
	struct text_values values;

	*map_at(&tracepoints->known_by_name, hash_of(name), 0) = tracepoints->known.count;
	for (bool is_last = false; !is_last; row++) {
		is_last = row[1].system || !row[1].pattern;
		text_pattern_describe(row, &values);
		*VECTOR_ADD(tracepoints->known) = (struct known_event){
			row, text_records_format(tracepoints->records, system, name, &values),
			is_last
		};
	}
	return row;
}

struct text_tracepoints *text_tracepoints_create(struct text_records *records,
						 const struct arch *arch)
{
	struct text_tracepoints *tracepoints = NEW(struct text_tracepoints);

	tracepoints->records = records;
	tracepoints->arch = arch;
	for (const struct text_pattern *row = text_patterns, *next = row; row->pattern; row = next)
		for (struct cursor names = cursor_over(row->events, strlen(row->events));
		     cursor_left(&names); scan_blanks(&names))
			next = add_known(tracepoints, row, scan_word(&names));
	return tracepoints;
}

void text_tracepoints_destroy(struct text_tracepoints *tracepoints)
{
	VECTOR_FREE(tracepoints->known);
	map_free(&tracepoints->known_by_name);
	map_free(&tracepoints->syscall_numbers);
	free(tracepoints);
}

static struct cursor system_of(struct cursor name)
{
	struct cursor first_word = name;

	for (size_t i = 0; i < ARRAY_COUNT(systems); i++)
		if (*name.at == (uint8_t)systems[i].prefix[0] &&
		    scan_starts(name, systems[i].prefix))
			return cursor_over(systems[i].system, strlen(systems[i].system));
	scan_until(&name, '_', &first_word);
	return cursor_left(&first_word) ? first_word : TEXT("ftrace");
}

static bool take_key(struct cursor *in, struct cursor *key)
{
	struct cursor rest = *in;

	*key = scan_name(&rest);
	if (!cursor_left(key) || is_digit(*key->at) || !scan_char(&rest, '='))
		return false;
	*in = rest;
	return true;
}

/* A value goes on until the next key. */
static struct cursor take_until_key(struct cursor *in)
{
	struct cursor value = scan_word(in), key;

	for (scan_blanks(in); cursor_left(in); scan_blanks(in)) {
		struct cursor rest = *in;

		if (take_key(&rest, &key))
			break;
		value.end = scan_word(in).end;
	}
	scan_suffix(&value, ",");
	return value;
}

static void classify(struct text_value *value)
{
	struct cursor key = value->field, rest = value->text;
	struct cursor word = scan_word(&rest);
	/* A pointer is printed at full width without "0x", and a decimal number is padded less. */
	bool is_hex = scan_starts(word, "0x") || cursor_left(&word) == 16 ||
		      (cursor_left(&word) == 8 && *word.at == '0');

	value->kind = VALUE_TEXT;
	if (scan_suffix(&key, "comm")) {
		value->kind = VALUE_NAME;
		return;
	}
	/* A unit may follow, as in "runtime=12345 [ns]". */
	scan_blanks(&rest);
	if (scan_suffix(&key, "name") || (cursor_left(&rest) && !scan_starts(rest, "[")))
		return;
	if (cursor_left(&word) == 16 && *word.at != '0' && *word.at != 'f')
		is_hex = scan_starts(word, "0x");
	if (is_hex ? scan_hex(&word, &value->number) : scan_int(&word, (int64_t *)&value->number))
		if (!cursor_left(&word))
			value->kind = is_hex ? VALUE_HEX : VALUE_SIGNED;
}

static bool take_pairs(struct cursor in, struct text_values *values)
{
	for (values->count = 0; cursor_left(&in); values->count++) {
		struct text_value *value = &values->items[values->count];

		if (values->count == TEXT_VALUES_MAX || !take_key(&in, &value->field))
			return false;
		value->text = take_until_key(&in);
		classify(value);
	}
	return true;
}

static uint32_t parse_unknown(struct text_tracepoints *tracepoints, struct cursor system,
			      struct cursor name, struct cursor text, struct text_values *values)
{
	if (!cursor_left(&system))
		system = system_of(name);
	/* The mapping would take these for the function tracers' records. */
	if (scan_equals(system, "ftrace") || !take_pairs(text, values)) {
		values->items[0] = (struct text_value){ VALUE_TEXT, 0, text, TEXT("text") };
		values->count = 1;
	}
	return text_records_format(tracepoints->records, system, name, values);
}

/* `trace-cmd report -R` prints every field under its own name. */
static bool match_by_names(const struct text_pattern *pattern, struct cursor text,
			   struct text_values *values)
{
	struct text_values pairs;

	if (!take_pairs(text, &pairs))
		return false;
	text_pattern_describe(pattern, values);
	for (struct text_value *to = values->items; to < values->items + values->count; to++) {
		const struct text_value *from = pairs.items, *end = pairs.items + pairs.count;

		while (from < end && hash_of(from->field) != hash_of(to->field))
			from++;
		if (from == end || to->kind == VALUE_ARGUMENTS)
			return false;
		struct cursor digits = from->text;

		to->text = from->text;
		if (to->kind == VALUE_NAME || to->kind == VALUE_TEXT)
			continue;
		bool in_hex = to->kind == VALUE_HEX || scan_starts(digits, "0x");

		if (!(in_hex ? scan_hex(&digits, &to->number)
			     : scan_int(&digits, (int64_t *)&to->number)) ||
		    cursor_left(&digits))
			return false;
	}
	return true;
}

static uint32_t parse_known(const struct known_event *first, struct cursor text,
			    struct text_values *values)
{
	for (const struct known_event *known = first;; known++) {
		if (text_pattern_match(known->pattern, text, values))
			return known->format;
		if (known->is_last)
			return match_by_names(first->pattern, text, values) ? first->format : 0;
	}
}

/* Four calls have a tracepoint that is named after their second version. */
static struct cursor call_name(struct cursor call)
{
	if (scan_starts(call, "new") && !scan_equals(call, "newfstatat"))
		cursor_skip(&call, strlen("new"));
	return call;
}

/* The mapping needs it to see that raw_syscalls has the same call. */
static uint64_t syscall_number(struct text_tracepoints *tracepoints, struct cursor call)
{
	if (!tracepoints->arch)
		return NO_SYSCALL;
	const uint64_t *known = map_find(&tracepoints->syscall_numbers, hash_of(call), 0);

	if (known)
		return *known;
	for (uint64_t number = 0; number < SYSCALL_NUMBERS; number++) {
		const struct syscall *row =
			syscall_find(tracepoints->arch, SYSCALL_ABI_64, (int64_t)number);

		if (row && scan_equals(call, row->name))
			return *map_at(&tracepoints->syscall_numbers, hash_of(call), 0) = number;
	}
	return NO_SYSCALL;
}

/* After a value, Linux may print the string that it points to, or its flags by name. */
static void pass_to_next_argument(struct cursor *in)
{
	bool quoted = false;

	for (uint8_t byte; cursor_u8(in, &byte) && (quoted || byte != ',');) {
		if (byte == '\\')
			cursor_skip(in, 1);
		quoted ^= byte == '"';
	}
	scan_blanks(in);
}

/* Recent kernels print openat with its flags by name, and the arguments before those in decimal. */
static bool is_in_decimal(struct cursor arguments)
{
	return scan_past(&arguments, "flags: O_");
}

static bool take_number(struct cursor *in, bool decimal, uint64_t *number)
{
	return decimal && !scan_starts(*in, "0x") ? scan_uint(in, number) : scan_hex(in, number);
}

/* "fd: 0x3, buf: 0x7ffd", where a type may stand before each name. */
static bool take_arguments(struct cursor in, struct text_values *values)
{
	bool decimal = is_in_decimal(in);

	for (struct cursor label; values->count <= SYSCALL_ARGS && scan_until(&in, ':', &label);) {
		struct text_value *value = &values->items[values->count];
		const uint8_t *start = label.end;

		while (start > label.at && is_name_byte(start[-1]))
			start--;
		*value = (struct text_value){ VALUE_HEX, .field = { start, label.end } };
		if (start == label.end || !scan_blanks(&in))
			return false;
		/* The arguments are known by their places, so none counts after one that is no
		 * number. */
		if (!take_number(&in, decimal, &value->number))
			return cursor_left(&in);
		values->count++;
		pass_to_next_argument(&in);
	}
	return !cursor_left(&in) || values->count > SYSCALL_ARGS;
}

static uint32_t parse_syscall(struct text_tracepoints *tracepoints, struct cursor call,
			      bool is_return, struct cursor text, struct text_values *values)
{
	char name[NAME_LENGTH_MAX + sizeof("sys_enter_")];

	call = call_name(call);
	values->items[0] = (struct text_value){ VALUE_SIGNED, syscall_number(tracepoints, call),
						.field = TEXT("__syscall_nr") };
	values->count = 1;
	if (is_return) {
		values->items[values->count++] =
			(struct text_value){ VALUE_SIGNED, .field = TEXT("ret") };
		if (!scan_starts(text, "0x") || !scan_hex(&text, &values->items[1].number) ||
		    cursor_left(&text))
			return 0;
	} else if (!take_arguments(text, values)) {
		return 0;
	}
	char *end = stpcpy(name, is_return ? "sys_exit_" : "sys_enter_");

	end = mempcpy(end, call.at, MIN(cursor_left(&call), NAME_LENGTH_MAX));
	return text_records_format(tracepoints->records, TEXT("syscalls"),
				   cursor_over(name, (size_t)(end - name)), values);
}

uint32_t text_syscall_parse(struct text_tracepoints *tracepoints, struct cursor call,
			    struct cursor text, struct text_values *values)
{
	if (scan_text(&text, " -> "))
		return parse_syscall(tracepoints, call, true, text, values);
	if (!scan_char(&text, '(') || !scan_suffix(&text, ")"))
		return 0;
	return parse_syscall(tracepoints, call, false, text, values);
}

uint32_t text_message_parse(struct text_tracepoints *tracepoints, struct cursor writer,
			    struct cursor text, struct text_values *values)
{
	values->items[0] = (struct text_value){ VALUE_NAME, 0, writer, TEXT("ip") };
	values->items[1] = (struct text_value){ VALUE_TEXT, 0, text, TEXT("buf") };
	values->count = 2;
	return text_records_format(tracepoints->records, TEXT("ftrace"), TEXT("print"), values);
}

uint32_t text_tracepoint_parse(struct text_tracepoints *tracepoints, struct cursor system,
			       struct cursor name, struct cursor text, struct text_values *values)
{
	const uint64_t *known = map_find(&tracepoints->known_by_name, hash_of(name), 0);
	struct cursor call = name;

	if (known)
		return parse_known(&tracepoints->known.items[*known], text, values);
	if (!cursor_left(&name) || MAX(cursor_left(&name), cursor_left(&system)) > NAME_LENGTH_MAX)
		return 0;
	if (scan_text(&call, "sys_enter_"))
		return parse_syscall(tracepoints, call, false, text, values);
	if (scan_text(&call, "sys_exit_"))
		return parse_syscall(tracepoints, call, true, text, values);
	if (scan_equals(name, "tracing_mark_write"))
		return text_message_parse(tracepoints, name, text, values);
	/* trace-cmd's names for messages, which then have their writer first. */
	if (scan_equals(name, "print") || scan_equals(name, "bprint") ||
	    scan_equals(name, "bputs")) {
		struct cursor writer = TEXT("");

		scan_until(&text, ':', &writer);
		scan_char(&text, ' ');
		return text_message_parse(tracepoints, writer, text, values);
	}
	return parse_unknown(tracepoints, system, name, text, values);
}

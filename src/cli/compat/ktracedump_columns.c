/* HP-UX's 38 columns in its order, then two of ktrail's own. */
#include "cli/compat/ktracedump_columns.h"

#include <ctype.h>
#include <strings.h>

#include "arch/arch.h"
#include "base/digits.h"
#include "base/escape.h"
#include "base/suggest.h"
#include "base/units.h"

#define KERNEL_ADDRESS_MIN BIT(63)

/* clang-format off */
#define ARG(n) { "arg" #n, GROUP_ARGUMENTS, "%#18llx", "argument " #n, FROM_HEX, FUNC_ARG0 + (n) }
#define SYMARG(n, group) { "SymArg" #n, group, "%-18s", "argument " #n " as a symbol, else in hex", \
			   FROM_SYMBOLIC_ARGUMENT, FUNC_ARG0 + (n) }
#define GLOBAL(n) { "global" #n, GROUP_GLOBALS, "%#18llx", "variable " #n " of ktracer --global", \
		    FROM_HEX, FUNC_GLOBAL0 + (n) }

const struct dump_column dump_columns[DUMP_COLUMNS] = {
	{ "H", GROUP_DEFAULT, "%1s", "line type", FROM_LINE_TYPE },
	{ "SeqNum", GROUP_OTHER, "%7llu", "place in time order, over all CPUs", FROM_SEQUENCE },
	{ "ZSeq", GROUP_DEFAULT, "%6llu", "place in its CPU's buffer, from zero", FROM_SEQUENCE_ON_CPU },
	{ "Cpu", GROUP_DEFAULT, "%3u", "processor", FROM_CPU },
	{ "PID", GROUP_DEFAULT, "%5d", "process id", FROM_PID },
	{ "TID", GROUP_OTHER, "%5d", "thread id", FROM_TID },
	{ "SpnD", GROUP_DEFAULT, "%4d", "preemption depth", FROM_NUMBER, FUNC_PREEMPT },
	{ "Caller", GROUP_OTHER, "%-20s", "calling function", FROM_NAME, FUNC_CALLER },
	{ "COff", GROUP_OTHER, "%#6x", "offset in the caller", FROM_HEX, FUNC_CALLER_OFFSET },
	{ "Function", GROUP_DEFAULT, "%-20s", "traced function", FROM_NAME, FUNC_FUNCTION },
	{ "AbsTime", GROUP_OTHER, "%15llu", "time in ticks", FROM_TIME },
	{ "AbsSec", GROUP_OTHER, "%16.9lf", "time in seconds", FROM_SECONDS },
	{ "ElTime", GROUP_OTHER, "%10llu", "ticks since its CPU's previous record", FROM_ELAPSED },
	{ "ElUSec", GROUP_DEFAULT, "%10.3lf", "microseconds since its CPU's previous record", FROM_MICROSECONDS },
	{ "StkPtr", GROUP_OTHER, "%#18llx", "stack pointer", FROM_HEX, FUNC_STACK_POINTER },
	{ "PSR", GROUP_DEFAULT, "%5s", "interrupt and scheduling flags", FROM_FLAGS, FUNC_FLAGS },
	{ "TPR", GROUP_OTHER, "%3s", "task priority register; Linux records none", FROM_NOTHING },
	{ "Nargs", GROUP_ARGUMENTS, "%5u", "number of arguments", FROM_ARGUMENT_COUNT },
	ARG(0), ARG(1), ARG(2), ARG(3), ARG(4), ARG(5), ARG(6), ARG(7),
	SYMARG(0, GROUP_DEFAULT), SYMARG(1, GROUP_OTHER), SYMARG(2, GROUP_OTHER), SYMARG(3, GROUP_OTHER),
	SYMARG(4, GROUP_OTHER), SYMARG(5, GROUP_OTHER), SYMARG(6, GROUP_OTHER), SYMARG(7, GROUP_OTHER),
	GLOBAL(0), GLOBAL(1), GLOBAL(2), GLOBAL(3),
	{ "Comm", GROUP_OTHER, "%-15s", "the task's name", FROM_COMM },
	{ "Args", GROUP_ARGUMENTS, "%-4s", "the arguments by name and type", FROM_ARGUMENTS },
};
/* clang-format on */

const struct dump_column *dump_column_find(const char *name, struct error *err)
{
	struct suggestions near = { .wanted = name };
	uint64_t number;

	if (parse_uint(name, &number) && number >= 1 && number <= DUMP_COLUMNS)
		return &dump_columns[number - 1];
	for (size_t i = 0; i < DUMP_COLUMNS; i++) {
		if (!strcasecmp(dump_columns[i].name, name))
			return &dump_columns[i];
		suggest(&near, dump_columns[i].name);
	}
	error_usage(err, "there is no column '%s'%s", name,
		    near.count ? "" : " (see ktracedump -H)");
	suggestions_append(&near, err);
	return NULL;
}

static bool id_value(int32_t id, uint64_t *value)
{
	*value = (uint64_t)id;
	return id != ID_UNKNOWN;
}

/* Returns false if the record has no such value. */
static bool value_of(const struct dump_column *column, const struct call_records *records,
		     const struct call_record *record, uint64_t *value)
{
	const struct task_info *task_info = trace_task_info(records->trace, record->task_info);

	switch (column->source) {
	case FROM_NOTHING:
		return false;
	case FROM_LINE_TYPE:
	case FROM_SEQUENCE:
		*value = record->sequence;
		return true;
	case FROM_SEQUENCE_ON_CPU:
		*value = record->on_cpu;
		return true;
	case FROM_CPU:
		*value = record->cpu;
		return true;
	case FROM_PID:
		return id_value(task_info->pid, value);
	case FROM_TID:
		return id_value(task_info->tid, value);
	case FROM_COMM:
		*value = task_info->comm;
		return task_info->comm != STRING_EMPTY;
	case FROM_TIME:
	case FROM_SECONDS:
		*value = (uint64_t)record->time;
		return true;
	case FROM_ELAPSED:
	case FROM_MICROSECONDS:
		*value = (uint64_t)MAX(record->elapsed_ns, 0);
		return true;
	case FROM_ARGUMENT_COUNT:
		*value = (uint64_t)__builtin_popcountll(record->present >> FUNC_ARG0 &
							(BIT(FUNC_ARGS) - 1));
		return *value || record->present & BIT(FUNC_STACK_POINTER);
	case FROM_ARGUMENTS:
		return call_value(records, record, FUNC_ARGS_TEXT, value);
	default:
		return call_value(records, record, column->field, value);
	}
}

bool dump_column_key(const struct dump_column *column, const struct call_records *records,
		     const struct call_record *record, uint64_t *key)
{
	if (column->format[strlen(column->format) - 1] == 's')
		return false;
	if (!value_of(column, records, record, key))
		*key = UINT64_MAX;
	return true;
}

/* Outside quotes, `space` takes the place of each space. */
static void add_one_word(struct buffer *out, const char *text, const char *space)
{
	for (bool quoted = false; *text;) {
		size_t length = strcspn(text, " ");

		escape_text(out, text, length);
		for (; length; length--)
			quoted ^= *text++ == '"';
		if (*text)
			buffer_add_string(out, quoted ? "\\x20" : space);
		text += !!*text;
	}
}

static void add_name(struct buffer *out, const struct trace *trace, uint64_t id)
{
	const struct string *name = trace_string(trace, id);

	if (name->plain)
		buffer_add(out, name->text, name->length);
	else
		add_one_word(out, name->text, "\\x20");
}

/* Where the value of an argument begins in "a=1 b="x y" c=jiffies". */
static const char *shown_value(const char *arguments, unsigned index)
{
	for (const char *at = arguments; (at = strchr(at, '=')); index--) {
		if (!index)
			return at + 1;
		at = at[1] == '"' ? strstr(at + 2, "\" ") : at + 1;
		if (!at)
			break;
	}
	return "";
}

/* HP-UX shows the call's name for its `syscall`. */
static const struct syscall *dispatched_call(const struct call_records *records,
					     const struct call_record *record)
{
	uint64_t function = 0, number;

	call_value(records, record, FUNC_FUNCTION, &function);
	const struct string *name = trace_string(records->trace, function);

	if (!call_value(records, record, FUNC_ARG0 + 1, &number))
		return NULL;
	return syscall_dispatched_by(name->text, name->length, (int32_t)number);
}

/* Returns false if the argument is no symbol. */
static bool add_symbol(struct buffer *out, unsigned index, const struct call_records *records,
		       const struct call_record *record, uint64_t value)
{
	const struct syscall *call = index ? NULL : dispatched_call(records, record);
	const char *shown = shown_value(call_arguments(records, record), index);

	if (call)
		buffer_add_string(out, call->name);
	else if (value >= KERNEL_ADDRESS_MIN && (isalpha((unsigned char)*shown) || *shown == '_'))
		escape_text(out, shown, strcspn(shown, " "));
	else
		return false;
	return true;
}

static char *put_flags(char *at, uint64_t flags)
{
	*at++ = flags & FUNC_NEED_RESCHED ? 'R' : '_';
	*at++ = flags & FUNC_IN_NMI ? 'N' : '_';
	*at++ = flags & FUNC_IN_HARDIRQ ? 'H' : '_';
	*at++ = flags & FUNC_IN_SOFTIRQ ? 'S' : '_';
	*at++ = flags & FUNC_IRQS_OFF ? '_' : 'I';
	return at;
}

static char *put_microseconds(char *at, uint64_t ns)
{
	char *point = put_uint(at, ns / 1000);

	at = put_uint(point, 1000 + ns % 1000);
	*point = '.';
	return at;
}

static char *put_value(char *at, enum column_source source, uint64_t value)
{
	switch (source) {
	case FROM_LINE_TYPE:
		return PUT_LITERAL(at, "T");
	case FROM_SECONDS:
		return put_seconds(at, (int64_t)value, 1);
	case FROM_MICROSECONDS:
		return put_microseconds(at, value);
	case FROM_FLAGS:
		return put_flags(at, value);
	case FROM_HEX:
	case FROM_SYMBOLIC_ARGUMENT:
		return put_hex(at, value);
	default:
		return put_int(at, (int64_t)value);
	}
}

void dump_column_add(struct buffer *out, const struct dump_column *column,
		     const struct call_records *records, const struct call_record *record)
{
	size_t before = out->size;
	uint64_t value;

	if (value_of(column, records, record, &value)) {
		if (column->source == FROM_NAME || column->source == FROM_COMM)
			add_name(out, records->trace, value);
		else if (column->source == FROM_ARGUMENTS)
			add_one_word(out, call_arguments(records, record), ",");
		else if (column->source != FROM_SYMBOLIC_ARGUMENT ||
			 !add_symbol(out, column->field - FUNC_ARG0, records, record, value))
			buffer_commit(out, put_value(buffer_reserve(out, 2 * DIGITS_ROOM),
						     column->source, value));
	}
	if (out->size == before)
		buffer_add_char(out, '-');
}

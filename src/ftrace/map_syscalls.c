/* System calls, from raw_syscalls or from the tracepoints that each call has to itself. */
#include "base/digits.h"
#include "ftrace/mapping.h"

enum {
	NUMBER,
	VALUE /* the array of arguments, or the result */
};

static const struct syscall *known_call(const struct mapped *mapped, uint64_t number)
{
	const struct ftrace_abi *abi = &mapped->context->abi;
	enum syscall_abi width = abi->long_size == 4 ? SYSCALL_ABI_32 : SYSCALL_ABI_64;

	return syscall_find(abi->arch, width, (int64_t)number);
}

static string_id name_by_number(struct mapped *mapped, uint64_t number)
{
	string_id *cached =
		number < SYSCALL_NUMBERS ? &mapped->memory->syscall_names[number] : NULL;

	if (LIKELY(cached && *cached))
		return *cached;
	const struct syscall *call = known_call(mapped, number);
	char digits[DIGITS_ROOM];

	*put_int(digits, (int64_t)number) = '\0';
	string_id name = trace_name(mapped->context->trace, call ? call->name : digits);

	if (cached)
		*cached = name;
	return name;
}

/* The table's name comes first, because the tracepoint of `stat` is sys_enter_newstat. */
static string_id name_by_tracepoint(struct mapped *mapped, uint64_t number)
{
	if (known_call(mapped, number))
		return name_by_number(mapped, number);
	uint64_t *cached = map_at(&mapped->cache, 0, 0);
	size_t prefix = strlen(mapped->mapping->name) - 1;

	if (!*cached)
		*cached = trace_name(mapped->context->trace, mapped->format->name + prefix);
	if (number < SYSCALL_NUMBERS)
		mapped->memory->syscall_names[number] = (string_id)*cached;
	return (string_id)*cached;
}

/* With both kinds of tracepoint on, each call is recorded twice in a row. */
static bool repeats(struct mapped *mapped, const struct ftrace_record *record, uint64_t number)
{
	struct last_syscall *last = VECTOR_AT(mapped->memory->last_syscalls, record->cpu);
	bool again = last->mapping && last->mapping != mapped->mapping &&
		     last->mapping->type == mapped->mapping->type && last->tid == record->tid &&
		     last->number == number;

	*last = (struct last_syscall){ again ? NULL : mapped->mapping, record->tid, number };
	return again;
}

static bool any_entry(struct mapped *mapped, const struct ftrace_record *record,
		      struct batch *batch)
{
	uint64_t number = mapped_number(mapped, record, NUMBER);

	if (repeats(mapped, record, number))
		return false;
	const struct syscall *call = known_call(mapped, number);
	struct cursor arguments = ftrace_bytes(record, mapped->fields[VALUE]);
	struct row row = mapped_add(mapped, record, batch);
	size_t size = mapped->context->abi.long_size;
	size_t count = MIN(call ? call->arg_count : SYSCALL_ARGS,
			   cursor_left(&arguments) >> (size == 8 ? 3 : 2));

	row_set(row, SYSCALL_NAME, name_by_number(mapped, number));
	for (unsigned i = 0; i < count; i++)
		row_set(row, SYSCALL_ARG0 + i,
			ftrace_load(arguments.at + i * size, size, record->big_endian));
	return true;
}

static bool own_entry(struct mapped *mapped, const struct ftrace_record *record,
		      struct batch *batch)
{
	uint64_t number = mapped_number(mapped, record, NUMBER);

	if (repeats(mapped, record, number))
		return false;
	const struct ftrace_field *field = mapped->fields[NUMBER] + 1;
	const struct ftrace_field *end =
		mapped->format->fields.items + mapped->format->fields.count;
	struct row row = mapped_add(mapped, record, batch);

	row_set(row, SYSCALL_NAME, name_by_tracepoint(mapped, number));
	for (unsigned i = 0; i < SYSCALL_ARGS && field < end && field->shape == FTRACE_NUMBER; i++)
		row_set(row, SYSCALL_ARG0 + i, ftrace_number(record, field++));
	return true;
}

static bool add_return(struct mapped *mapped, const struct ftrace_record *record,
		       struct batch *batch, string_id (*name)(struct mapped *, uint64_t))
{
	uint64_t number = mapped_number(mapped, record, NUMBER);

	if (repeats(mapped, record, number))
		return false;
	struct row row = mapped_add(mapped, record, batch);

	row_set(row, SYSCALL_NAME, name(mapped, number));
	mapped_copy(mapped, record, VALUE, row, SYSCALL_RET);
	return true;
}

static bool any_return(struct mapped *mapped, const struct ftrace_record *record,
		       struct batch *batch)
{
	return add_return(mapped, record, batch, name_by_number);
}

static bool own_return(struct mapped *mapped, const struct ftrace_record *record,
		       struct batch *batch)
{
	return add_return(mapped, record, batch, name_by_tracepoint);
}

/* clang-format off */
const struct mapping syscall_mappings[] = {
	{ EVENT_SYSCALL_ENTRY, "raw_syscalls", "sys_enter", any_entry, { "id", "args" } },
	{ EVENT_SYSCALL_RETURN, "raw_syscalls", "sys_exit", any_return, { "id", "ret" } },
	{ EVENT_SYSCALL_ENTRY, "syscalls", "sys_enter_*", own_entry, { "__syscall_nr|nr" },
	  MAPPING_UNLISTED },
	{ EVENT_SYSCALL_RETURN, "syscalls", "sys_exit_*", own_return, { "__syscall_nr|nr", "ret" },
	  MAPPING_UNLISTED },
	{ 0 },
};
/* clang-format on */

/* Finds a name, a duration and an outcome among each type's fields. */
#include "select/call_filter.h"

#include <fnmatch.h>

#include "base/suggest.h"
#include "base/units.h"
#include "event/codes.h"

enum verdict {
	NOT_KNOWN,
	FAILS,
	PASSES
};

/* Each is the index of a field, or -1. */
struct call_fields {
	int name, duration, began, result;
};

struct call_filter {
	struct trace *trace;
	const struct selection *selection;
	struct call_fields fields[BUILTIN_TYPES];
	bool usual[BUILTIN_TYPES]; /* whether --syscall names a call that gives this file event */
	VECTOR(uint8_t) by_name;
	VECTOR(uint8_t) by_slot; /* on the name of each task's latest call */
};

/* A file event is judged by these where the trace does not show the call around it. */
static const char *const calls_behind[BUILTIN_TYPES][6] = {
	[EVENT_FILE_OPEN] = { "open", "openat", "openat2", "creat" },
	[EVENT_FILE_READ] = { "read", "pread64", "readv", "preadv", "preadv2" },
	[EVENT_FILE_WRITE] = { "write", "pwrite64", "writev", "pwritev", "pwritev2" },
	[EVENT_FILE_SYNC] = { "fsync", "fdatasync" },
};

static bool table_has(const struct syscall *calls, struct suggestions *near)
{
	for (size_t number = 0; calls && number < SYSCALL_NUMBERS; number++) {
		if (!calls[number].name)
			continue;
		if (!fnmatch(near->wanted, calls[number].name, 0))
			return true;
		suggest(near, calls[number].name);
	}
	return false;
}

int syscall_name_check(const char *name, struct error *err)
{
	struct suggestions near = { .wanted = name };
	uint64_t number;

	if (parse_uint(name, &number))
		return 0;
	for (int abi = 0; abi < SYSCALL_ABIS; abi++)
		if (table_has(arch_x86.calls[abi], &near) || table_has(arch_arm.calls[abi], &near))
			return 0;
	error_usage(err, "no system call is named '%s'", name);
	return suggestions_append(&near, err);
}

bool syscall_is_named(const struct words *names, const struct arch *arch, const char *call)
{
	for (size_t i = 0; i < names->count; i++) {
		const struct syscall *numbered = NULL;
		uint64_t number;

		if (parse_uint(names->items[i], &number))
			numbered = syscall_find(arch, SYSCALL_ABI_64, (int64_t)number);
		if (!fnmatch(numbered ? numbered->name : names->items[i], call, 0))
			return true;
	}
	return false;
}

static bool is_named(const struct call_filter *filter, const char *call)
{
	return syscall_is_named(&filter->selection->syscalls,
				arch_find(filter->trace->info.machine), call);
}

static int first_field(const struct event_type *type, const char *name, const char *otherwise)
{
	int field = type_field(type, name);

	return field >= 0 ? field : type_field(type, otherwise);
}

struct call_filter *call_filter_create(struct trace *trace, const struct selection *selection,
				       struct error *err)
{
	for (size_t i = 0; i < selection->syscalls.count; i++) {
		if (syscall_name_check(selection->syscalls.items[i], err) < 0) {
			error_wrap(err, "--syscall");
			return NULL;
		}
	}
	struct call_filter *filter = NEW(struct call_filter);

	filter->trace = trace;
	filter->selection = selection;
	for (type_id id = 0; id < BUILTIN_TYPES; id++) {
		const struct event_type *type = trace_type(trace, id);

		filter->fields[id] = (struct call_fields){
			.name = type_field(type, "syscall"),
			.duration = first_field(type, "duration", "q2c"),
			.began = type_field(type, "entry_time"),
			.result = first_field(type, "ret", "error"),
		};
		for (const char *const *call = calls_behind[id]; *call; call++)
			if (is_named(filter, *call))
				filter->usual[id] = true;
	}
	return filter;
}

void call_filter_destroy(struct call_filter *filter)
{
	VECTOR_FREE(filter->by_name);
	VECTOR_FREE(filter->by_slot);
	free(filter);
}

bool call_filter_takes(struct call_filter *filter, const struct event_type *type)
{
	const struct selection *selection = filter->selection;

	if (type->id >= BUILTIN_TYPES)
		return false;
	const struct call_fields *fields = &filter->fields[type->id];

	if (selection->syscalls.count && fields->name < 0 && !calls_behind[type->id][0])
		return false;
	if (selection->slower_than_ns && fields->duration < 0 && fields->began < 0)
		return false;
	return !selection->failed || fields->result >= 0;
}

static uint64_t field_bit(int field)
{
	return field < 0 ? 0 : BIT(field);
}

uint64_t call_filter_fields(struct call_filter *filter, const struct event_type *type)
{
	if (!call_filter_takes(filter, type))
		return 0;
	const struct call_fields *fields = &filter->fields[type->id];
	uint64_t read = field_bit(fields->name) | field_bit(fields->result);

	if (filter->selection->slower_than_ns)
		read |= field_bit(fields->duration) | field_bit(fields->began);
	return read;
}

void call_filter_start(struct call_filter *filter)
{
	struct trace *trace = filter->trace;

	if (!filter->selection->syscalls.count || trace->info.live)
		return;
	for (type_id id = 0; id < BUILTIN_TYPES; id++) {
		if (calls_behind[id][0] && trace_type(trace, id)->wanted) {
			trace_want(trace, EVENT_SYSCALL_ENTRY, BIT(SYSCALL_NAME));
			trace->look_back |= BIT(FOLLOW_CALLS);
		}
	}
}

static enum verdict judge_name(struct call_filter *filter, uint64_t name)
{
	uint8_t *verdict = VECTOR_AT(filter->by_name, name);

	if (UNLIKELY(*verdict == NOT_KNOWN))
		*verdict =
			is_named(filter, trace_string(filter->trace, name)->text) ? PASSES : FAILS;
	return *verdict;
}

static uint8_t *latest_call(struct call_filter *filter, const struct batch *batch, uint32_t event)
{
	return VECTOR_AT(filter->by_slot,
			 trace_task_info(filter->trace, batch->task_info[event])->slot);
}

void call_filter_follow(struct call_filter *filter, const struct batch *batch, uint32_t event)
{
	if (batch->type[event] == EVENT_TRACE_LOST && !row_has(batch_row(batch, event), LOST_ONLY))
		filter->by_slot.count = 0;
	else if (batch->type[event] == EVENT_SYSCALL_ENTRY && filter->selection->syscalls.count)
		*latest_call(filter, batch, event) =
			judge_name(filter, row_get(batch_row(batch, event), SYSCALL_NAME));
}

static bool has_name(struct call_filter *filter, const struct batch *batch, uint32_t event)
{
	type_id type = batch->type[event];
	struct row row = batch_row(batch, event);
	int field = filter->fields[type].name;

	if (row_present(row) & field_bit(field))
		return judge_name(filter, row_value(row, (unsigned)field)) == PASSES;
	if (event >= batch->first_result)
		return false;
	enum verdict latest = *latest_call(filter, batch, event);

	return latest == NOT_KNOWN ? filter->usual[type] : latest == PASSES;
}

/* 0 if it is not known. */
static int64_t duration_of(const struct call_fields *fields, struct row row, int64_t time)
{
	if (row_present(row) & field_bit(fields->duration))
		return (int64_t)row_value(row, (unsigned)fields->duration);
	if (row_present(row) & field_bit(fields->began))
		return wrapping_sub(time, (int64_t)row_value(row, (unsigned)fields->began));
	return 0;
}

bool call_filter_passes(struct call_filter *filter, const struct batch *batch, uint32_t event)
{
	const struct selection *selection = filter->selection;

	if (!call_filter_takes(filter, trace_type(filter->trace, batch->type[event])))
		return false;
	const struct call_fields *fields = &filter->fields[batch->type[event]];
	struct row row = batch_row(batch, event);

	if (selection->failed && !result_is_error(row_get(row, (unsigned)fields->result)))
		return false;
	if (selection->slower_than_ns &&
	    duration_of(fields, row, batch->time[event]) <= selection->slower_than_ns)
		return false;
	return !selection->syscalls.count || has_name(filter, batch, event);
}

void call_filter_forget(struct call_filter *filter)
{
	filter->by_name.count = 0;
}

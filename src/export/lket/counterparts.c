/* The events that LKET had too, in layout D, and free numbers for the rest. */
#include "export/lket/counterparts.h"

#include "base/units.h"
#include "select/subject.h"

/* The first group that LKET left to its users. The original takes numbers up to 127. */
#define FREE_GROUP 20
#define TYPES_PER_GROUP 63

/* Where a value comes from, besides the event's field of this index. */
enum {
	FROM_NOTHING = FIELDS_MAX, /* 0, or LKET's word for a missing string */
	FROM_TID,
	FROM_PID,
	FROM_COMM,
	FROM_STATE,
	FROM_STATUS,
	FROM_WRITE_FLAG,
	FROM_MAJOR, /* plus the index of a device */
	FROM_MINOR = FROM_MAJOR + FIELDS_MAX,
};

struct origin {
	const char *name;
	unsigned from;
	bool string;
};

/* clang-format off */
#define DEVICE { "major", FROM_MAJOR + BLOCK_DEVICE }, { "minor", FROM_MINOR + BLOCK_DEVICE }
#define REQUEST { "elv_name", FROM_NOTHING, true }, DEVICE, { "request", BLOCK_REQUEST }, \
	{ "req_flags", FROM_WRITE_FLAG }
#define PACKET { "dev_name", NET_INTERFACE, true }, { "data_len", NET_BYTES }, \
	{ "protocol", NET_PROTOCOL }, { "buff_size", FROM_NOTHING }

static const struct counterpart {
	uint32_t id;
	const char *description;
	struct origin fields[6];
} known[BUILTIN_TYPES] = {
	[EVENT_SYSCALL_ENTRY] = { LKET_SYSCALL_ENTRY, "addevent.syscall.entry",
		{ { "syscall", SYSCALL_NAME, true } } },
	[EVENT_SYSCALL_RETURN] = { LKET_SYSCALL_RETURN, "addevent.syscall.return",
		{ { "syscall", SYSCALL_NAME, true } } },
	[EVENT_PROCESS_SNAPSHOT] = { LKET_SNAPSHOT, "process_snapshot",
		{ { "tid", FROM_TID }, { "pid", FROM_PID }, { "ppid", SNAPSHOT_PPID },
		  { "pname", FROM_COMM, true } } },
	[EVENT_PROCESS_EXEC] = { LKET_EXEC, "addevent.process.execve",
		{ { "pid", FROM_PID }, { "pname", EXEC_PATH, true } } },
	[EVENT_PROCESS_FORK] = { LKET_FORK, "addevent.process.fork",
		{ { "tid", FORK_CHILD }, { "pid", FORK_CHILD_PID }, { "ppid", FROM_PID } } },
	[EVENT_PROCESS_EXIT] = { LKET_EXIT, "addevent.process.exit.entry",
		{ { "code", FROM_STATUS } } },
	[EVENT_BLOCK_INSERT] = { LKET_ADD_REQUEST, "addevent.ioscheduler.elv_add_request",
		{ REQUEST } },
	[EVENT_BLOCK_ISSUE] = { LKET_NEXT_REQUEST, "addevent.ioscheduler.elv_next_request.return",
		{ DEVICE, { "req_addr", BLOCK_REQUEST }, { "req_flags", FROM_WRITE_FLAG } } },
	[EVENT_BLOCK_COMPLETE] = { LKET_COMPLETED_REQUEST,
		"addevent.ioscheduler.elv_completed_request", { REQUEST } },
	[EVENT_SCHED_SWITCH] = { LKET_SWITCH, "addevent.tskdispatch.ctxswitch",
		{ { "prev_pid", SWITCH_PREV_TID }, { "next_pid", SWITCH_NEXT_TID },
		  { "prev_state", FROM_STATE } } },
	[EVENT_PAGE_FAULT] = { LKET_PAGE_FAULT, "addevent.pagefault",
		{ { "addr", FAULT_ADDRESS }, { "write", FAULT_WRITE } } },
	[EVENT_NET_RECEIVE] = { LKET_NET_RECEIVE, "addevent.netdev.receive", { PACKET } },
	[EVENT_NET_TRANSMIT] = { LKET_NET_TRANSMIT, "addevent.netdev.transmit", { PACKET } },
	[EVENT_SIGNAL_SEND] = { LKET_SIGNAL_SEND, "addevent.signal.send.entry",
		{ { "sig", SIGNAL_NUMBER }, { "shared", FROM_NOTHING },
		  { "send2queue", FROM_NOTHING }, { "pid", SIGNAL_TARGET_TID } } },
};
/* clang-format on */

struct counterpart_kind {
	struct lket_kind *kind;
	bool is_known;
	unsigned fields_seen; /* of the type */
	uint8_t from[LKET_VALUES_MAX];
};

void counterparts_free(struct counterparts *counterparts)
{
	for (size_t i = 0; i < counterparts->by_type.count; i++)
		if (counterparts->by_type.items[i].kind)
			lket_kind_destroy(counterparts->by_type.items[i].kind);
	VECTOR_FREE(counterparts->by_type);
}

/* An even hook is the return of the odd one before it. */
static uint32_t free_id(type_id type)
{
	bool is_return = type == EVENT_IRQ_RETURN || type == EVENT_FUNC_RETURN;

	type -= is_return;
	return LKET_ID(FREE_GROUP + type / TYPES_PER_GROUP,
		       2 * (type % TYPES_PER_GROUP) + 1 + is_return);
}

static void add_field(struct counterpart_kind *made, struct origin origin)
{
	made->from[made->kind->fields.count] = (uint8_t)origin.from;
	lket_kind_add_field(made->kind, origin.name, strlen(origin.name), origin.string ? 0 : 8);
}

/* A device becomes two numbers, as LKET has it. */
static void add_own_field(struct counterpart_kind *made, const struct field *field, unsigned index)
{
	if (field->kind == FIELD_DEVICE) {
		AUTO(free) char *major = memory_format("%s_major", field->name);
		AUTO(free) char *minor = memory_format("%s_minor", field->name);

		add_field(made, (struct origin){ major, FROM_MAJOR + index });
		add_field(made, (struct origin){ minor, FROM_MINOR + index });
	} else if (!(field->flags & FIELD_DERIVED)) {
		add_field(made, (struct origin){ field->name, index,
						 kind_is_name(field->kind) ||
							 kind_is_blob(field->kind) });
	}
}

static void describe(struct counterparts *counterparts, struct counterpart_kind *made,
		     const struct event_type *type)
{
	if (!made->kind) {
		made->is_known = type->id < BUILTIN_TYPES && known[type->id].id;
		made->kind = NEW(struct lket_kind);
		made->kind->id = made->is_known ? known[type->id].id : free_id(type->id);
		made->kind->number = counterparts->kind_count++;
		made->kind->version = made->is_known;
		made->kind->description = memory_copy_string(
			made->is_known ? known[type->id].description : type->name);
		made->kind->has_system_format = true;
		for (size_t i = 0; made->is_known && known[type->id].fields[i].name; i++)
			add_field(made, known[type->id].fields[i]);
	}
	for (unsigned i = made->fields_seen; !made->is_known && i < type->field_count; i++)
		add_own_field(made, &type->fields[i], i);
	made->kind->version += !made->is_known;
	made->fields_seen = type->field_count;
}

static struct lket_value number(bool present, uint64_t value)
{
	return (struct lket_value){ present, (int64_t)value };
}

/* An idle kernel thread sleeps uninterruptibly. */
static uint64_t state_bits(char letter)
{
	const char *found = letter ? strchr(LKET_TASK_STATES, letter == 'I' ? 'D' : letter) : NULL;

	return found ? BIT(strlen(LKET_TASK_STATES) - strlen(found)) / 2 : 0;
}

static struct lket_value value_from(const struct batch *batch, uint32_t event, unsigned from)
{
	const struct trace *trace = batch->trace;
	const struct task_info *task_info = trace_task_info(trace, batch->task_info[event]);
	struct row row = batch_row(batch, event);

	switch (from) {
	case FROM_NOTHING:
		return number(false, 0);
	case FROM_TID:
		return number(true, (uint64_t)task_info->tid);
	case FROM_PID:
		return number(true, (uint64_t)subject_pid(task_info));
	case FROM_COMM:
		return (struct lket_value){ true, 0,
					    batch_text(batch, FIELD_STRING, task_info->comm) };
	case FROM_STATE:
		return number(
			true,
			state_bits(*trace_string(trace, row_get(row, SWITCH_PREV_STATE))->text));
	case FROM_STATUS:
		return number(true, row_get(row, EXIT_CODE) << 8 | row_get(row, EXIT_SIGNAL));
	case FROM_WRITE_FLAG:
		return number(true, *trace_string(trace, row_get(row, BLOCK_OP))->text == 'w');
	case FROM_MAJOR ... FROM_MINOR - 1:
		return number(row_has(row, from - FROM_MAJOR),
			      device_major(row_get(row, from - FROM_MAJOR)));
	case FROM_MINOR ... FROM_MINOR + FIELDS_MAX - 1:
		return number(row_has(row, from - FROM_MINOR),
			      device_minor(row_get(row, from - FROM_MINOR)));
	default:
		break;
	}
	enum field_kind kind = trace_type(trace, batch->type[event])->fields[from].kind;

	if (row_has(row, from) && (kind_is_name(kind) || kind_is_blob(kind)))
		return (struct lket_value){ true, 0,
					    batch_text(batch, kind, row_value(row, from)) };
	return number(row_has(row, from), row_get(row, from));
}

static void stamp(struct lket_record *record, const struct batch *batch, uint32_t event)
{
	const struct task_info *task_info = trace_task_info(batch->trace, batch->task_info[event]);
	int64_t start = batch->trace->info.start;
	type_id type = batch->type[event];
	unsigned entry_time = type == EVENT_SYSCALL_RETURN ? SYSCALL_ENTRY_TIME : FUNC_ENTRY_TIME;
	struct row row = batch_row(batch, event);

	record->ns = wrapping_sub(batch->time[event], start);
	record->shown_usec = record->ns / NS_PER_US;
	record->tid = task_info->tid;
	record->pid = task_info->pid;
	record->cpu = batch->cpu[event] == CPU_UNKNOWN ? UINT32_MAX : batch->cpu[event];
	record->comm = batch_text(batch, FIELD_STRING, task_info->comm);
	record->pairs_itself = type == EVENT_SYSCALL_RETURN || type == EVENT_FUNC_RETURN;
	record->entry_ns = record->pairs_itself && row_has(row, entry_time)
				   ? wrapping_sub((int64_t)row_value(row, entry_time), start)
				   : 0;
}

const struct lket_record *counterpart_of(struct counterparts *counterparts,
					 const struct batch *batch, uint32_t event)
{
	const struct event_type *type = trace_type(batch->trace, batch->type[event]);
	struct counterpart_kind *made = VECTOR_AT(counterparts->by_type, type->id);
	struct lket_record *record = &counterparts->record;

	if (made->fields_seen != type->field_count)
		describe(counterparts, made, type);
	record->kind = made->kind;
	stamp(record, batch, event);
	for (size_t i = 0; i < made->kind->fields.count; i++) {
		record->values[i] = value_from(batch, event, made->from[i]);
		/* LKET's own events never lack a field. */
		if (made->is_known && !record->values[i].present)
			record->values[i] = (struct lket_value){ true, 0, { "<NULL>", 6 } };
	}
	return record;
}

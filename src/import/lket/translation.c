/*
 * Fields are matched by name, since their order changed between layouts. Those that a built-in
 * event has no place for, and the user's own, are added to it.
 */
#include "import/lket/translation.h"

#include <byteswap.h>
#include <linux/if_ether.h>

#include "event/tasks.h"

#define COMM_LENGTH_MAX 15
#define DESCRIPTION_LENGTH_MAX 200
#define NO_FIELD UINT8_MAX

/* The I/O scheduler's events have no sector or size, so they cannot stand in for block events. */
static const struct match {
	uint32_t id;
	type_id type;
	/* LKET's name and ktrail's; "" for a field that the common keys stand for. */
	const char *renames[4][2];
} matches[] = {
	{ LKET_SYSCALL_ENTRY, EVENT_SYSCALL_ENTRY },
	{ LKET_SYSCALL_RETURN, EVENT_SYSCALL_RETURN },
	{ LKET_SNAPSHOT,
	  EVENT_PROCESS_SNAPSHOT,
	  { { "tid", "" }, { "pid", "" }, { "pname", "" } } },
	{ LKET_EXEC, EVENT_PROCESS_EXEC, { { "tid", "" }, { "pid", "" }, { "pname", "path" } } },
	{ LKET_FORK,
	  EVENT_PROCESS_FORK,
	  { { "tid", "child" }, { "pid", "child_pid" }, { "ppid", "" } } },
	{ LKET_EXIT, EVENT_PROCESS_EXIT },
	{ LKET_SWITCH,
	  EVENT_SCHED_SWITCH,
	  { { "prev_pid", "prev_tid" }, { "next_pid", "next_tid" }, { "prev_state", "" } } },
	{ LKET_PAGE_FAULT, EVENT_PAGE_FAULT, { { "addr", "address" } } },
	{ LKET_NET_RECEIVE,
	  EVENT_NET_RECEIVE,
	  { { "dev_name", "interface" }, { "data_len", "bytes" } } },
	{ LKET_NET_TRANSMIT,
	  EVENT_NET_TRANSMIT,
	  { { "dev_name", "interface" }, { "data_len", "bytes" } } },
	{ LKET_SIGNAL_SEND, EVENT_SIGNAL_SEND, { { "sig", "signal" }, { "pid", "target_tid" } } },
};

/* How one kind of record becomes an event. */
struct mapping {
	uint32_t version;
	type_id type;
	uint8_t fields[LKET_FIELDS_MAX];
	uint8_t payload_field; /* made when the first record needs it */
	int state_value;       /* of a context switch, or -1 */
};

struct lket_translation {
	struct trace *trace;
	struct tasks *tasks;
	const struct lket_header *header;
	bool raw;
	VECTOR(struct mapping) mappings;
	string_id states[sizeof(LKET_TASK_STATES)];
};

struct lket_translation *lket_translation_create(struct trace *trace,
						 const struct lket_header *header, bool raw)
{
	struct lket_translation *translation = NEW(struct lket_translation);

	*translation = (struct lket_translation){ trace, tasks_create(trace), header, raw };
	for (size_t i = 0; LKET_TASK_STATES[i]; i++)
		translation->states[i] = names_add(&trace->names, &LKET_TASK_STATES[i], 1);
	return translation;
}

void lket_translation_destroy(struct lket_translation *translation)
{
	tasks_destroy(translation->tasks);
	VECTOR_FREE(translation->mappings);
	free(translation);
}

static const struct match *find_match(const struct lket_kind *kind)
{
	for (size_t i = 0; kind->has_system_format && i < ARRAY_COUNT(matches); i++)
		if (matches[i].id == kind->id)
			return &matches[i];
	return NULL;
}

static const char *field_name(const struct match *match, const char *name)
{
	for (size_t i = 0; match && match->renames[i][0]; i++)
		if (!strcmp(match->renames[i][0], name))
			return match->renames[i][1];
	return name;
}

static enum field_kind field_kind(const struct lket_field *field, bool raw)
{
	if (!field->width)
		return FIELD_STRING;
	if (!raw && field->width == 8 &&
	    (strstr(field->name, "addr") || !strcmp(field->name, "request")))
		return FIELD_HEX;
	return !raw && !strcmp(field->name, "return") ? FIELD_RESULT : FIELD_INT;
}

static char *own_name(const struct lket_kind *kind)
{
	const char *text = kind->description;

	if (!text || !*text)
		return memory_format("lket.%u_%u", kind->id >> 8, kind->id & 0xff);
	return memory_format("lket.%.*s", DESCRIPTION_LENGTH_MAX,
			     strncmp(text, "addevent.", 9) ? text : text + 9);
}

static int map_kind(struct lket_translation *translation, const struct lket_kind *kind,
		    struct mapping *mapping, struct error *err)
{
	const struct match *match = translation->raw ? NULL : find_match(kind);
	AUTO(free) char *name = own_name(kind);
	struct field fields[LKET_FIELDS_MAX];
	uint8_t indexes[LKET_FIELDS_MAX];
	size_t count = 0;

	for (size_t i = 0; i < kind->fields.count; i++) {
		const struct lket_field *field = &kind->fields.items[i];

		fields[count] = (struct field){
			field_name(i < kind->system_count ? match : NULL, field->name),
			field_kind(field, translation->raw),
		};
		mapping->fields[i] = *fields[count].name ? (uint8_t)count++ : NO_FIELD;
	}
	const struct event_type *type =
		trace_define(translation->trace,
			     match ? trace_type(translation->trace, match->type)->name : name,
			     fields, count, indexes, err);

	if (!type)
		return -1;
	for (size_t i = 0; i < kind->fields.count; i++)
		if (mapping->fields[i] != NO_FIELD)
			mapping->fields[i] = indexes[mapping->fields[i]];
	mapping->version = kind->version;
	mapping->type = type->id;
	mapping->payload_field = NO_FIELD;
	mapping->state_value = lket_kind_field(kind, "prev_state");
	return 0;
}

static string_id comm_of(struct trace *trace, struct lket_value name, bool is_path)
{
	if (!name.text.length)
		return STRING_EMPTY;
	const char *slash = is_path ? memrchr(name.text.data, '/', name.text.length) : NULL;
	const char *start = slash ? slash + 1 : name.text.data;
	size_t length = name.text.length - (size_t)(start - name.text.data);

	return names_add(&trace->names, start, is_path ? MIN(length, COMM_LENGTH_MAX) : length);
}

static int32_t id_in(const struct lket_record *record, const char *name)
{
	struct lket_value value = lket_record_value(record, name);

	return value.present && value.number >= 0 ? (int32_t)value.number : ID_UNKNOWN;
}

static task_info_id update_task(struct lket_translation *translation,
				const struct lket_record *record, int32_t tid, int32_t pid,
				string_id comm)
{
	if (tid <= 0)
		return tasks_current(translation->tasks, tid, record->cpu);
	return tasks_update(translation->tasks, record->ns, tid, pid < 0 ? ID_UNKNOWN : pid, comm);
}

/* Follows the life of tasks, and returns the one that the event is stamped with. */
static task_info_id follow_tasks(struct lket_translation *translation,
				 const struct lket_record *record)
{
	struct trace *trace = translation->trace;
	uint32_t id = record->kind->id;

	if (id == LKET_EXEC)
		return update_task(translation, record, record->tid, id_in(record, "pid"),
				   comm_of(trace, lket_record_value(record, "pname"), true));
	if (id == LKET_SNAPSHOT) {
		task_info_id described =
			update_task(translation, record, id_in(record, "tid"), id_in(record, "pid"),
				    comm_of(trace, lket_record_value(record, "pname"), false));

		if (!translation->raw)
			return described;
	}
	task_info_id task_info =
		update_task(translation, record, record->tid, record->pid, STRING_EMPTY);

	if (id == LKET_FORK && id_in(record, "tid") > 0)
		tasks_begin(translation->tasks, record->ns, id_in(record, "tid"),
			    id_in(record, "pid"), trace_task_info(trace, task_info)->comm);
	return task_info;
}

static const struct task_info *task_info_in(const struct lket_translation *translation,
					    struct row row, unsigned field)
{
	return trace_task_info(translation->trace,
			       tasks_find(translation->tasks, (int32_t)row_get(row, field)));
}

static void complete_switch(const struct lket_translation *translation, struct row row,
			    const struct lket_value *state)
{
	string_id next_comm = task_info_in(translation, row, SWITCH_NEXT_TID)->comm;

	if (state && state->present)
		row_set(row, SWITCH_PREV_STATE,
			translation->states[MIN(__builtin_ffsll(state->number),
						(int)strlen(LKET_TASK_STATES) - 1)]);
	if (next_comm)
		row_set(row, SWITCH_NEXT_COMM, next_comm);
}

/* LKET has the status as wait(2) gives it. */
static void complete_exit(struct row row)
{
	uint64_t status = row_value(row, EXIT_CODE);

	if (status & 0x7f) {
		row.rows->present[row.index] &= ~BIT(EXIT_CODE);
		row_set(row, EXIT_SIGNAL, status & 0x7f);
	} else {
		row_set(row, EXIT_CODE, status >> 8 & 0xff);
	}
}

/* The writer stores network order. One that reads right as it is has been converted already. */
static uint16_t ether_type(uint16_t stored, bool big_endian)
{
	bool right =
		big_endian || stored == ETH_P_IP || stored == ETH_P_IPV6 || stored == ETH_P_ARP;

	return right ? stored : bswap_16(stored);
}

/* What takes more than another name. */
static void complete(const struct lket_translation *translation, const struct mapping *mapping,
		     const struct lket_record *record, struct row row)
{
	type_id type = mapping->type;

	if (type == EVENT_SCHED_SWITCH) {
		complete_switch(translation, row,
				mapping->state_value < 0 ? NULL
							 : &record->values[mapping->state_value]);
	} else if (type == EVENT_PROCESS_FORK && task_info_in(translation, row, FORK_CHILD)->task) {
		row_set(row, FORK_CHILD_TASK, task_info_in(translation, row, FORK_CHILD)->task);
		row_set(row, FORK_THREAD, row_get(row, FORK_CHILD) != row_get(row, FORK_CHILD_PID));
	} else if (type == EVENT_PROCESS_EXIT && row_has(row, EXIT_CODE)) {
		complete_exit(row);
	} else if (type == EVENT_PAGE_FAULT && row_has(row, FAULT_WRITE)) {
		row_set(row, FAULT_WRITE, row_value(row, FAULT_WRITE) != 0);
	} else if ((type == EVENT_NET_RECEIVE || type == EVENT_NET_TRANSMIT) &&
		   row_has(row, NET_PROTOCOL)) {
		row_set(row, NET_PROTOCOL,
			ether_type((uint16_t)row_value(row, NET_PROTOCOL),
				   translation->header->big_endian));
	}
}

int lket_translate(struct lket_translation *translation, const struct lket_record *record,
		   struct batch *batch, struct error *err)
{
	static const struct field payload = { "payload", FIELD_BYTES, FIELD_SPARSE };
	const struct lket_kind *kind = record->kind;
	struct mapping *mapping = VECTOR_AT(translation->mappings, kind->number);
	struct trace *trace = translation->trace;
	struct text rest = record->unformatted;

	if (mapping->version != kind->version && map_kind(translation, kind, mapping, err) < 0)
		return -1;
	if (rest.length && mapping->payload_field == NO_FIELD &&
	    !trace_define(trace, trace_type(trace, mapping->type)->name, &payload, 1,
			  &mapping->payload_field, err))
		return -1;
	struct row row =
		batch_add(batch, mapping->type, wrapping_add(trace->info.start, record->ns),
			  record->cpu, follow_tasks(translation, record));

	for (size_t i = 0; i < kind->fields.count; i++) {
		const struct lket_value *value = &record->values[i];

		if (!value->present || mapping->fields[i] == NO_FIELD)
			continue;
		row_set(row, mapping->fields[i],
			kind->fields.items[i].width
				? (uint64_t)value->number
				: names_add(&trace->names, value->text.data, value->text.length));
	}
	if (rest.length)
		row_set(row, mapping->payload_field, batch_add_blob(batch, rest.data, rest.length));
	complete(translation, mapping, record, row);
	return 0;
}

/* Writes track descriptors and track events. */
#include "export/perfetto/packets.h"

#include "event/codes.h"
#include "render/value.h"

/* From this release on, task states have the numbers that cpus.c writes. */
#define STATES_RELEASE "4.14"

static const char *release_for_perfetto(const char *release)
{
	if (!release)
		return STATES_RELEASE;
	char *dot;
	unsigned long major = strtoul(release, &dot, 10);
	unsigned long minor = *dot == '.' ? strtoul(dot + 1, NULL, 10) : 0;

	return *dot == '.' && (major > 4 || (major == 4 && minor >= 14)) ? release : STATES_RELEASE;
}

void packets_start(struct packets *packets)
{
	const struct trace_info *info = &packets->trace->info;
	struct buffer *out = packets->out;
	size_t packet = proto_begin(out, PB_TRACE_PACKET);

	proto_number(out, PB_PACKET_SEQUENCE_ID, PACKETS_SEQUENCE);
	proto_number(out, PB_PACKET_SEQUENCE_FLAGS, PB_STATE_CLEARED);
	size_t system = proto_begin(out, PB_PACKET_SYSTEM_INFO);
	size_t utsname = proto_begin(out, PB_SYSTEM_UTSNAME);

	proto_string(out, PB_UTS_SYSNAME, "Linux");
	proto_string(out, PB_UTS_RELEASE, release_for_perfetto(info->kernel));
	proto_string(out, PB_UTS_MACHINE, info->machine);
	proto_end(out, utsname);
	proto_end(out, system);
	proto_end(out, packet);
}

void packets_free(struct packets *packets)
{
	for (size_t i = 0; i < packets->types.count; i++)
		free(packets->types.items[i]);
	VECTOR_FREE(packets->types);
	VECTOR_FREE(packets->written);
	buffer_free(&packets->new_names);
}

track_id track_add(struct packets *packets, track_id parent, const char *name, const char *unit)
{
	struct buffer *out = packets->out;
	size_t packet = proto_begin(out, PB_TRACE_PACKET);

	proto_number(out, PB_PACKET_SEQUENCE_ID, PACKETS_SEQUENCE);
	size_t track = proto_begin(out, PB_PACKET_TRACK_DESCRIPTOR);

	proto_number(out, PB_TRACK_UUID, ++packets->last_track);
	proto_string(out, PB_TRACK_NAME, name);
	if (parent)
		proto_number(out, PB_TRACK_PARENT_UUID, parent);
	if (unit) {
		size_t counter = proto_begin(out, PB_TRACK_COUNTER);

		proto_string(out, PB_COUNTER_UNIT_NAME, unit);
		proto_end(out, counter);
	}
	proto_end(out, track);
	proto_end(out, packet);
	return packets->last_track;
}

void track_describe_task(struct packets *packets, track_id track, int64_t time, int32_t pid,
			 int32_t tid, string_id name)
{
	const struct string *text = trace_string(packets->trace, name);
	struct buffer *out = packets->out;
	bool thread = tid != ID_UNKNOWN;
	size_t packet = proto_begin(out, PB_TRACE_PACKET);

	proto_number(out, PB_PACKET_TIMESTAMP, packet_time(time));
	proto_number(out, PB_PACKET_SEQUENCE_ID, PACKETS_SEQUENCE);
	size_t descriptor = proto_begin(out, PB_PACKET_TRACK_DESCRIPTOR);

	proto_number(out, PB_TRACK_UUID, track);
	size_t task = proto_begin(out, thread ? PB_TRACK_THREAD : PB_TRACK_PROCESS);

	if (thread) {
		proto_number(out, PB_THREAD_PID, (uint64_t)pid);
		proto_number(out, PB_THREAD_TID, (uint64_t)tid);
	} else {
		proto_number(out, PB_PROCESS_PID, (uint64_t)pid);
	}
	if (name != STRING_EMPTY)
		proto_text(out, thread ? PB_THREAD_NAME : PB_PROCESS_NAME, text->text,
			   text->length);
	proto_end(out, task);
	proto_end(out, descriptor);
	proto_end(out, packet);
}

static void write_name(struct packets *packets, unsigned table, string_id name)
{
	const struct string *text = trace_string(packets->trace, name);
	size_t entry = proto_begin(&packets->new_names, table);

	proto_number(&packets->new_names, PB_INTERNED_IID, name + UINT64_C(1));
	proto_text(&packets->new_names, PB_INTERNED_TEXT, text->text, text->length);
	proto_end(&packets->new_names, entry);
}

/* The number by which a name is known in one of Perfetto's tables, where 0 is not allowed. */
static inline uint64_t intern(struct packets *packets, unsigned table, string_id name)
{
	uint32_t *written = VECTOR_AT(packets->written, name);

	if (UNLIKELY(!(*written & BIT(table)))) {
		*written |= BIT(table);
		write_name(packets, table, name);
	}
	return name + UINT64_C(1);
}

static inline struct type_names *names_of(struct packets *packets, type_id type)
{
	struct type_names **names = VECTOR_AT(packets->types, type);

	if (UNLIKELY(!*names)) {
		*names = NEW(struct type_names);
		(*names)->type = trace_name(packets->trace, trace_type(packets->trace, type)->name);
	}
	return *names;
}

string_id packets_type_name(struct packets *packets, type_id type)
{
	return names_of(packets, type)->type;
}

static inline string_id field_name(struct packets *packets, const struct event_type *type,
				   unsigned field)
{
	string_id *name = &names_of(packets, type->id)->fields[field];

	if (UNLIKELY(!*name))
		*name = trace_name(packets->trace, type->fields[field].name);
	return *name;
}

/* Runs twice for each slice, so it makes room once. Returns where one more number may go. */
static inline char *event_begin(struct packets *packets, enum track_event_type type, track_id track,
				int64_t time, bool named)
{
	char *at = buffer_reserve(packets->out, 8 * PROTO_ROOM);
	const char *base = packets->out->data;

	at = put_proto_begin(at, PB_TRACE_PACKET);
	packets->open_packet = (size_t)(at - base);
	at = put_proto_number(at, PB_PACKET_TIMESTAMP, packet_time(time));
	at = put_proto_number(at, PB_PACKET_SEQUENCE_ID, PACKETS_SEQUENCE);
	if (named)
		at = put_proto_number(at, PB_PACKET_SEQUENCE_FLAGS, PB_NEEDS_STATE);
	at = put_proto_begin(at, PB_PACKET_TRACK_EVENT);
	packets->open_event = (size_t)(at - base);
	at = put_proto_number(at, PB_EVENT_TYPE, type);
	return put_proto_number(at, PB_EVENT_TRACK_UUID, track);
}

void event_open(struct packets *packets, enum track_event_type type, track_id track, int64_t time,
		string_id name)
{
	uint64_t number = intern(packets, PB_INTERNED_EVENT_NAMES, name);

	buffer_commit(packets->out, put_proto_number(event_begin(packets, type, track, time, true),
						     PB_EVENT_NAME_IID, number));
}

static inline size_t detail_begin(struct packets *packets, string_id name)
{
	uint64_t number = intern(packets, PB_INTERNED_ANNOTATION_NAMES, name);
	struct buffer *out = packets->out;
	char *at = put_proto_begin(buffer_reserve(out, 2 * PROTO_ROOM), PB_EVENT_ANNOTATIONS);
	size_t detail = (size_t)(at - out->data);

	buffer_commit(out, put_proto_number(at, PB_ANNOTATION_NAME_IID, number));
	return detail;
}

/* For values that people know by a name: "8,0", "-ENOENT", "SIGKILL". */
static void add_as_text(struct packets *packets, enum field_kind kind, uint64_t value)
{
	const struct style style = { packets->trace, FORMAT_TEXT };
	char text[NUMBER_ROOM];

	proto_text(packets->out, PB_ANNOTATION_STRING, text,
		   (size_t)(put_number(text, &style, kind, value) - text));
}

void event_detail(struct packets *packets, string_id name, enum field_kind kind, uint64_t value)
{
	struct buffer *out = packets->out;
	size_t detail = detail_begin(packets, name);

	if (kind == FIELD_HEX)
		proto_number(out, PB_ANNOTATION_POINTER, value);
	else if (kind_is_name(kind))
		proto_number(out, PB_ANNOTATION_STRING_IID,
			     intern(packets, PB_INTERNED_ANNOTATION_STRINGS, (string_id)value));
	else if (kind == FIELD_DEVICE || kind == FIELD_SIGNAL ||
		 (kind == FIELD_RESULT && result_is_error(value)))
		add_as_text(packets, kind, value);
	else if (kind_is_signed(kind))
		proto_number(out, PB_ANNOTATION_INT, value);
	else if (kind == FIELD_BOOL)
		proto_number(out, PB_ANNOTATION_BOOL, value != 0);
	else
		proto_number(out, PB_ANNOTATION_UINT, value);
	proto_end(out, detail);
}

void event_field(struct packets *packets, type_id type, unsigned field, uint64_t value)
{
	const struct event_type *owner = trace_type(packets->trace, type);

	event_detail(packets, field_name(packets, owner, field), owner->fields[field].kind, value);
}

static void add_blob(struct packets *packets, const struct batch *batch,
		     const struct event_type *type, unsigned field, uint64_t value)
{
	const struct style style = { packets->trace, FORMAT_TEXT };
	enum field_kind kind = type->fields[field].kind;
	size_t detail = detail_begin(packets, field_name(packets, type, field));
	size_t text = proto_begin(packets->out, PB_ANNOTATION_STRING);

	add_text(packets->out, &style, kind, batch_text(batch, kind, value), true);
	proto_end(packets->out, text);
	proto_end(packets->out, detail);
}

void event_fields(struct packets *packets, const struct batch *batch, uint32_t event,
		  uint64_t except)
{
	const struct event_type *type = trace_type(packets->trace, batch->type[event]);
	struct row row = batch_row(batch, event);

	EACH_BIT(field, row_present(row) & ~except) {
		if (kind_is_blob(type->fields[field].kind))
			add_blob(packets, batch, type, field, row_value(row, field));
		else
			event_field(packets, type->id, field, row_value(row, field));
	}
}

void event_arrow_from(struct packets *packets, uint64_t arrow)
{
	proto_fixed64(packets->out, PB_EVENT_FLOW_IDS, arrow);
}

void event_arrow_to(struct packets *packets, uint64_t arrow)
{
	proto_fixed64(packets->out, PB_EVENT_TERMINATING_FLOW_IDS, arrow);
}

void event_close(struct packets *packets)
{
	struct buffer *out = packets->out;

	proto_end(out, packets->open_event);
	if (UNLIKELY(packets->new_names.size)) {
		size_t names = proto_begin(out, PB_PACKET_INTERNED_DATA);

		buffer_add(out, packets->new_names.data, packets->new_names.size);
		proto_end(out, names);
		packets->new_names.size = 0;
	}
	proto_end(out, packets->open_packet);
}

void slice_end(struct packets *packets, track_id track, int64_t time)
{
	buffer_commit(packets->out, event_begin(packets, PB_SLICE_END, track, time, false));
	event_close(packets);
}

void counter_set(struct packets *packets, track_id track, int64_t time, uint64_t value)
{
	buffer_commit(packets->out, event_begin(packets, PB_COUNTER, track, time, false));
	proto_number(packets->out, PB_EVENT_COUNTER_VALUE, value);
	event_close(packets);
}

/* Writes and reads the descriptive parts of a .ktr file. */
#include "store/description.h"

#include <inttypes.h>

#include "event/wakeup.h"

#include "event/wall_clock.h"
#include "store/chunk.h"

#define TEXT_MAX 4096
/* Among a header's facts, for struct copy_limits. */
#define KEY_SINCE "events_since"
#define KEY_SCHEDULING "scheduling"

static const char *const scheduling_names[] = {
	[SCHEDULING_OF_SELECTED] = "selected",
	[SCHEDULING_IN_PIECES] = "pieces",
	[SCHEDULING_LEFT_OUT] = "none",
};

#define FACTS_BYTES_MAX (4 << 20)

static void text_write(struct buffer *out, const char *text)
{
	buffer_add(out, text, text ? strnlen(text, TEXT_MAX) : 0);
	buffer_add_char(out, '\0');
}

static bool text_read(struct cursor *in, struct trace *trace, const char **text)
{
	const char *stored;

	if (!cursor_string(in, &stored))
		return false;
	if (!*text && *stored)
		*text = trace_copy_text(trace, stored, strlen(stored));
	return true;
}

void facts_write(struct buffer *out, const struct trace *trace)
{
	size_t start = out->size;

	for (size_t i = 0; i < trace->info.facts.count && out->size - start < FACTS_BYTES_MAX;
	     i++) {
		if (!*trace->info.facts.items[i].key)
			continue;
		text_write(out, trace->info.facts.items[i].key);
		text_write(out, trace->info.facts.items[i].value);
	}
	text_write(out, "");
	for (size_t i = 0; i < trace->info.clock_steps.count; i++) {
		buffer_add_signed(out, trace->info.clock_steps.items[i].time);
		buffer_add_signed(out, trace->info.clock_steps.items[i].wall);
	}
}

static bool clock_steps_read(struct cursor *in, struct trace *trace, int64_t shift)
{
	for (int64_t time, wall; cursor_left(in);) {
		if (!cursor_signed(in, &time) || !cursor_signed(in, &wall))
			return false;
		trace_add_clock_step(trace, wrapping_add(time, shift), wall);
	}
	return true;
}

static enum kept_scheduling scheduling_named(const char *name)
{
	for (size_t i = SCHEDULING_OF_SELECTED; i < ARRAY_COUNT(scheduling_names); i++)
		if (!strcmp(name, scheduling_names[i]))
			return (enum kept_scheduling)i;
	return SCHEDULING_IN_PIECES;
}

/* A copy's limits come first. What it says of its source's waits holds only if it has kept them. */
static void take_fact(struct trace *trace, const char *key, const char *value, int64_t shift)
{
	struct copy_limits *copy = &trace->info.copy;

	if (!strcmp(key, KEY_SINCE))
		copy->since = wrapping_add(strtoll(value, NULL, 10), shift);
	else if (!strcmp(key, KEY_SCHEDULING))
		copy->scheduling = scheduling_named(value);
	else if (copy->scheduling < SCHEDULING_IN_PIECES ||
		 (strcmp(key, FACT_WAITS) != 0 && strcmp(key, FACT_SHORT_WAITS) != 0))
		trace_set_fact(trace, key, value);
}

bool facts_read(struct cursor *in, struct trace *trace, int64_t shift)
{
	for (const char *key, *value; cursor_string(in, &key);) {
		if (!*key)
			return clock_steps_read(in, trace, shift);
		if (!cursor_string(in, &value))
			break;
		take_fact(trace, key, value, shift);
	}
	return false;
}

static void copy_limits_write(struct buffer *out, struct copy_limits own,
			      struct copy_limits inherited)
{
	int64_t since = own.since && inherited.since ? MAX(own.since, inherited.since)
						     : own.since + inherited.since;
	enum kept_scheduling scheduling = MAX(own.scheduling, inherited.scheduling);

	if (since) {
		text_write(out, KEY_SINCE);
		buffer_printf(out, "%" PRId64 "%c", since, '\0');
	}
	if (scheduling) {
		text_write(out, KEY_SCHEDULING);
		text_write(out, scheduling_names[scheduling]);
	}
}

void header_write(struct buffer *out, const struct ktr_header *header, const struct trace *trace)
{
	const struct trace_info *info = &trace->info;

	buffer_add_varint(out, KTR_VERSION);
	buffer_add(out, header->id, sizeof(header->id));
	buffer_add_varint(out, header->first_sequence);
	buffer_add_signed(out, header->start);
	buffer_add_signed(out, header->wall_start);
	buffer_add_varint(out, info->cpus);
	text_write(out, info->clock);
	text_write(out, info->host);
	text_write(out, info->kernel);
	text_write(out, info->machine);
	text_write(out, info->command);
	text_write(out, info->filtered);
	copy_limits_write(out, header->copy, info->copy);
	facts_write(out, trace);
}

bool header_is_known(const struct ktr_header *header)
{
	return header->version >= 1 && header->version <= KTR_VERSION;
}

bool header_read(struct cursor in, struct ktr_header *header)
{
	if (!cursor_varint(&in, &header->version))
		return false;
	if (!header_is_known(header))
		return true;
	bool whole = cursor_copy(&in, header->id, sizeof(header->id)) &&
		     cursor_varint(&in, &header->first_sequence) &&
		     cursor_signed(&in, &header->start) && cursor_signed(&in, &header->wall_start);

	header->rest = in;
	return whole;
}

const char *header_host(const struct ktr_header *header)
{
	struct cursor in = header->rest;
	const char *clock, *host;
	uint64_t cpus;

	if (!cursor_varint(&in, &cpus) || !cursor_string(&in, &clock) || !cursor_string(&in, &host))
		return "";
	return host;
}

/* A recorder may have been restarted with other filters. */
static bool filters_read(struct cursor *in, struct trace *trace)
{
	const char *filters, *known = trace->info.filtered;

	if (!cursor_string(in, &filters))
		return false;
	if (*filters && !(known && (strstr(known, filters) || strlen(known) > TEXT_MAX)))
		trace_filtered(trace, filters);
	return true;
}

bool header_apply(const struct ktr_header *header, struct trace *trace, int64_t shift)
{
	struct trace_info *info = &trace->info;
	struct cursor in = header->rest;
	uint64_t cpus;

	if (!cursor_varint(&in, &cpus))
		return false;
	info->cpus = MAX(info->cpus, (uint32_t)MIN(cpus, CPU_UNKNOWN));
	if (!info->format_version) {
		memcpy(info->id, header->id, sizeof(info->id));
		info->first_chunk = header->first_sequence;
	}
	if (info->start == TIME_MIN) {
		info->start = header->start;
		info->wall_start = header->wall_start;
	}
	info->format_version = (uint32_t)header->version;
	return text_read(&in, trace, &info->clock) && text_read(&in, trace, &info->host) &&
	       text_read(&in, trace, &info->kernel) && text_read(&in, trace, &info->machine) &&
	       text_read(&in, trace, &info->command) &&
	       (header->version == 1 || filters_read(&in, trace)) && facts_read(&in, trace, shift);
}

int context_field(const struct field *fields, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fields[i].flags & FIELD_CONTEXT && kind_is_name(fields[i].kind))
			return (int)i;
	return -1;
}

void type_write(struct buffer *out, const struct event_type *type, uint64_t count)
{
	text_write(out, type->name);
	buffer_add_varint(out, count);
	buffer_add_varint(out, type->field_count);
	for (unsigned i = 0; i < type->field_count; i++) {
		text_write(out, type->fields[i].name);
		buffer_add_varint(out, type->fields[i].kind);
		buffer_add_varint(out, type->fields[i].flags);
	}
}

bool type_read(struct cursor *in, struct trace *trace, struct stored_type *stored)
{
	struct field fields[FIELDS_MAX];
	struct error ignored;
	const char *name;
	uint64_t count;

	if (!cursor_string(in, &name) || !cursor_varint(in, &stored->count) ||
	    !cursor_varint(in, &count) || count > FIELDS_MAX)
		return false;
	for (size_t i = 0; i < count; i++) {
		uint64_t kind, flags;

		if (!cursor_string(in, &fields[i].name) || !cursor_varint(in, &kind) ||
		    !cursor_varint(in, &flags) || kind >= FIELD_KINDS)
			return false;
		fields[i].kind = stored->kinds[i] = (uint8_t)kind;
		fields[i].flags = (uint8_t)flags;
	}
	const struct event_type *known = trace_find_type(trace, name);

	if (known && known->origin)
		return false;
	stored->field_count = (unsigned)count;
	stored->context = context_field(fields, count);
	stored->type = trace_define(trace, name, fields, count, stored->indexes, &ignored);
	return stored->type;
}

bool types_read(struct cursor *in, struct trace *trace)
{
	struct stored_type stored;

	while (cursor_left(in))
		if (!type_read(in, trace, &stored))
			return false;
	return true;
}

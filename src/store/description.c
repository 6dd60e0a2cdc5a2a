/* Writes and reads the descriptive parts of a .ktr file. */
#include "store/description.h"

#include "store/chunk.h"

#define TEXT_MAX 4096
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
}

bool facts_read(struct cursor *in, struct trace *trace)
{
	for (const char *key, *value; cursor_string(in, &key);) {
		if (!*key)
			return true;
		if (!cursor_string(in, &value))
			break;
		trace_set_fact(trace, key, value);
	}
	return false;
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
	facts_write(out, trace);
}

bool header_read(struct cursor in, struct ktr_header *header)
{
	if (!cursor_varint(&in, &header->version))
		return false;
	if (header->version != KTR_VERSION)
		return true;
	bool whole = cursor_copy(&in, header->id, sizeof(header->id)) &&
		     cursor_varint(&in, &header->first_sequence) &&
		     cursor_signed(&in, &header->start) && cursor_signed(&in, &header->wall_start);

	header->rest = in;
	return whole;
}

bool header_apply(const struct ktr_header *header, struct trace *trace)
{
	struct trace_info *info = &trace->info;
	struct cursor in = header->rest;
	uint64_t cpus;

	if (!cursor_varint(&in, &cpus))
		return false;
	memcpy(info->id, header->id, sizeof(info->id));
	info->cpus = MAX(info->cpus, (uint32_t)MIN(cpus, CPU_UNKNOWN));
	if (info->start == TIME_MIN || (header->start != TIME_MIN && header->start < info->start)) {
		info->start = header->start;
		info->wall_start = header->wall_start;
	}
	if (header->first_sequence < info->first_chunk || !info->format_version)
		info->first_chunk = header->first_sequence;
	info->format_version = KTR_VERSION;
	return text_read(&in, trace, &info->clock) && text_read(&in, trace, &info->host) &&
	       text_read(&in, trace, &info->kernel) && text_read(&in, trace, &info->machine) &&
	       text_read(&in, trace, &info->command) && facts_read(&in, trace);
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

void span_write(struct buffer *out, const struct span *span)
{
	const uint64_t counts[] = { span->sequence, span->events, span->lost, span->gaps,
				    span->gaps_uncounted };
	const int64_t times[] = { span->first, span->last, span->watermark, span->lookback };

	for (size_t i = 0; i < ARRAY_COUNT(counts); i++)
		buffer_add_varint(out, counts[i]);
	for (size_t i = 0; i < ARRAY_COUNT(times); i++)
		buffer_add_signed(out, times[i]);
}

bool span_read(struct cursor *in, struct span *span)
{
	return cursor_varint(in, &span->sequence) && cursor_varint(in, &span->events) &&
	       cursor_varint(in, &span->lost) && cursor_varint(in, &span->gaps) &&
	       cursor_varint(in, &span->gaps_uncounted) && cursor_signed(in, &span->first) &&
	       cursor_signed(in, &span->last) && cursor_signed(in, &span->watermark) &&
	       cursor_signed(in, &span->lookback);
}

void span_join(struct span *span, const struct span *next)
{
	span->events += next->events;
	span->lost += next->lost;
	span->gaps += next->gaps;
	span->gaps_uncounted += next->gaps_uncounted;
	span->first = MIN(span->first, next->first);
	span->last = MAX(span->last, next->last);
	span->watermark = MAX(span->watermark, next->watermark);
	span->lookback = MIN(span->lookback, next->lookback);
}

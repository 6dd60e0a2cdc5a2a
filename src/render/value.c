/* Formats values. */
#include "render/value.h"

#include <time.h>

#include "base/digits.h"
#include "base/escape.h"
#include "base/units.h"
#include "event/codes.h"
#include "event/stack.h"
#include "event/wall_clock.h"

/* Results between these are addresses: mmap's, or a kernel function's. */
#define ADDRESS_MIN BIT(40)
#define ADDRESS_MAX (0 - BIT(24))

static char *put_wall_time(char *at, int64_t ns)
{
	static _Thread_local struct {
		time_t second;
		size_t length;
		char text[40];
	} last;
	time_t second = ns / NS_PER_S - (ns % NS_PER_S < 0);
	uint32_t fraction = (uint32_t)((ns % NS_PER_S + NS_PER_S) % NS_PER_S);
	struct tm parts;

	if ((second != last.second || !last.length) && localtime_r(&second, &parts)) {
		last.second = second;
		last.length = strftime(last.text, sizeof(last.text), "%Y-%m-%dT%H:%M:%S.", &parts);
	}
	at = put_bytes(at, last.text, last.length);
	*at++ = (char)('0' + fraction / 100000000);
	return put_eight_digits(at, fraction % 100000000);
}

char *put_time(char *at, const struct style *style, int64_t time, unsigned width)
{
	const struct trace_info *info = &style->trace->info;

	if (style->time == TIME_RAW || info->start == TIME_MIN)
		return put_seconds(at, time, width);
	if (style->time == TIME_WALL)
		return put_wall_time(at, trace_wall_time(style->trace, time));
	return put_seconds(at, wrapping_sub(time, info->start), width);
}

static char *put_device(char *at, uint64_t device)
{
	at = put_uint(at, device_major(device));
	*at++ = ',';
	return put_uint(at, device_minor(device));
}

static char *put_result(char *at, const struct style *style, uint64_t value)
{
	const char *name = result_is_error(value) ? errno_name(-(int64_t)value) : NULL;

	if (!name) {
		bool address = value >= ADDRESS_MIN && value < ADDRESS_MAX;

		return address ? put_hex(at, value) : put_int(at, (int64_t)value);
	}
	if (style->colour)
		at = PUT_LITERAL(at, COLOUR_RED);
	*at++ = '-';
	at = stpcpy(at, name);
	return style->colour ? PUT_LITERAL(at, COLOUR_RESET) : at;
}

static char *put_for_people(char *at, const struct style *style, enum field_kind kind,
			    uint64_t value)
{
	switch (kind) {
	case FIELD_TIME:
		return put_time(at, style, (int64_t)value, 0);
	case FIELD_DURATION:
		return put_duration(at, (int64_t)value);
	case FIELD_RESULT:
		return put_result(at, style, value);
	case FIELD_SIGNAL:
		if (signal_name((int64_t)value))
			return stpcpy(at, signal_name((int64_t)value));
		return put_int(at, (int64_t)value);
	default:
		return put_int(at, (int64_t)value);
	}
}

char *put_number(char *at, const struct style *style, enum field_kind kind, uint64_t value)
{
	if (kind == FIELD_HEX || kind == FIELD_DEVICE) {
		bool quoted = style->format == FORMAT_JSON ||
			      (style->format == FORMAT_CSV && kind == FIELD_DEVICE);

		*at = '"';
		at = kind == FIELD_HEX ? put_hex(at + quoted, value)
				       : put_device(at + quoted, value);
		*at = '"';
		return at + quoted;
	}
	if (kind == FIELD_BOOL)
		return value ? PUT_LITERAL(at, "true") : PUT_LITERAL(at, "false");
	if (!kind_is_signed(kind))
		return put_uint(at, value);
	if (style->format == FORMAT_TEXT)
		return put_for_people(at, style, kind, value);
	return put_int(at, (int64_t)value);
}

static void add_hex_bytes(struct buffer *out, struct text bytes, bool quoted)
{
	char *at = buffer_reserve(out, 2 * bytes.length + 4);

	*at = '"';
	at = PUT_LITERAL(at + quoted, "0x");
	for (size_t i = 0; i < bytes.length; i++) {
		*at++ = "0123456789abcdef"[(uint8_t)bytes.data[i] >> 4];
		*at++ = "0123456789abcdef"[bytes.data[i] & 15];
	}
	*at = '"';
	buffer_commit(out, at + quoted);
}

/* A kernel stack is one word. A program's frames may have spaces, and '<' of their own. */
static const char *frame_separator(const struct style *style, const struct stack *stack)
{
	if (style->format == FORMAT_JSON)
		return ",";
	for (uint32_t i = 0; i < stack->count; i++)
		if (strpbrk(stack_label(style->trace, stack, i)->text, " <"))
			return " < ";
	return "<";
}

void add_stack(struct buffer *out, const struct style *style, uint64_t value)
{
	AUTO_VALUE(buffer_free) struct buffer joined = { 0 };
	const struct stack *stack = stack_of(style->trace, value);
	struct buffer *to = style->format == FORMAT_CSV ? &joined : out;
	const char *separator = frame_separator(style, stack);
	bool json = style->format == FORMAT_JSON;

	if (json)
		buffer_add_char(out, '[');
	for (uint32_t i = 0; i < stack->count; i++) {
		const struct string *label = stack_label(style->trace, stack, i);

		if (i)
			buffer_add_string(to, separator);
		(json ? escape_json : escape_text)(to, label->text, label->length);
	}
	if (json)
		buffer_add_char(out, ']');
	if (to == &joined)
		escape_csv(out, buffer_string(&joined), joined.size);
}

/* Words in brackets for people, and else a JSON array. */
static void add_list(struct buffer *out, const struct style *style, struct text list)
{
	AUTO_VALUE(buffer_free) struct buffer cell = { 0 };
	struct buffer *to = style->format == FORMAT_CSV ? &cell : out;
	bool words = style->format == FORMAT_TEXT;
	struct text item;

	buffer_add_char(to, '[');
	while (list_next(&list, &item)) {
		(words ? escape_word : escape_json)(to, item.data, item.length);
		if (list.length)
			buffer_add_char(to, words ? ' ' : ',');
	}
	buffer_add_char(to, ']');
	if (to == &cell)
		escape_csv_json(out, cell.data, cell.size);
}

void add_text(struct buffer *out, const struct style *style, enum field_kind kind, struct text text,
	      bool bare)
{
	if (kind == FIELD_BYTES)
		add_hex_bytes(out, text, style->format == FORMAT_JSON);
	else if (kind == FIELD_LIST)
		add_list(out, style, text);
	else if (style->format == FORMAT_JSON)
		escape_json(out, text.data, text.length);
	else if (style->format == FORMAT_CSV)
		escape_csv(out, text.data, text.length);
	else
		(bare ? escape_text : escape_word)(out, text.data, text.length);
}

void add_value(struct buffer *out, const struct style *style, const struct batch *batch,
	       const struct field *field, uint64_t value)
{
	if (!kind_is_name(field->kind) && !kind_is_blob(field->kind)) {
		buffer_commit(out, put_number(buffer_reserve(out, NUMBER_ROOM), style, field->kind,
					      value));
		return;
	}
	if (field->kind == FIELD_STACK) {
		add_stack(out, style, value);
		return;
	}
	struct text text = batch_text(batch, field->kind, value);

	if (!kind_is_name(field->kind) || !trace_string(batch->trace, value)->plain) {
		add_text(out, style, field->kind, text, field->flags & FIELD_BARE);
		return;
	}
	bool quoted = style->format == FORMAT_JSON;
	char *at = buffer_reserve(out, text.length + 2);

	*at = '"';
	at = put_bytes(at + quoted, text.data, text.length);
	*at = '"';
	buffer_commit(out, at + quoted);
}

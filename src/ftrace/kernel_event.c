/* Chooses a kind for each of a format's fields, once, and copies records by that plan. */
#include "ftrace/kernel_event.h"

#include "base/digits.h"
#include "ftrace/printk.h"
#include "ftrace/stack.h"

/* A short array of char is a task's or a device's name, which repeats. */
#define NAME_SIZE_MAX 32

enum copy {
	COPY_NUMBER,
	COPY_SYMBOL,
	COPY_CONSTANT, /* the string that a pointer leads to */
	COPY_NAME,
	COPY_TEXT,
	COPY_LIST,
	COPY_BYTES,
	COPY_MESSAGE, /* a line of text, or bprint's arguments */
	COPY_STACK,
};

struct step {
	const struct ftrace_field *field;
	enum copy copy;
	uint8_t index;
};

struct kernel_event {
	struct ftrace_saved *saved;
	const struct event_type *type;
	const struct ftrace_field *message_format;
	struct stack_layout stack;
	struct buffer scratch;
	bool has_symbols;
	unsigned step_count;
	struct step steps[FIELDS_MAX];
};

static unsigned element_size(const struct ftrace_field *field)
{
	unsigned size = field->count ? field->size / field->count : 0;

	return (size == 2 || size == 4 || size == 8) && size * field->count == field->size ? size
											   : 0;
}

static bool is_own(const struct ftrace_format *format, const char *name)
{
	return !strcmp(format->system, "ftrace") && !strcmp(format->name, name);
}

static enum copy choose_copy(const struct ftrace_format *format, const struct ftrace_field *field,
			     enum printk_look look)
{
	if (!strcmp(field->name, "buf") && (is_own(format, "print") || is_own(format, "bprint")))
		return COPY_MESSAGE;
	if (!strcmp(field->name, "caller") && is_own(format, "kernel_stack"))
		return COPY_STACK;
	if (field->is_text)
		return field->shape == FTRACE_FIXED && field->size && field->size <= NAME_SIZE_MAX
			       ? COPY_NAME
			       : COPY_TEXT;
	if (field->shape != FTRACE_NUMBER)
		return element_size(field) ? COPY_LIST : COPY_BYTES;
	if (look == LOOK_SYMBOL)
		return COPY_SYMBOL;
	/* A system call's strings are in its caller's memory. */
	if (!strcmp(field->type, "const char *") && strcmp(format->system, "syscalls") != 0 &&
	    look != LOOK_HEX)
		return COPY_CONSTANT;
	return COPY_NUMBER;
}

static enum field_kind kind_of(const struct step *step, enum printk_look look)
{
	static const enum field_kind kinds[] = {
		[COPY_SYMBOL] = FIELD_SYMBOL, [COPY_CONSTANT] = FIELD_STRING,
		[COPY_NAME] = FIELD_STRING,   [COPY_TEXT] = FIELD_TEXT,
		[COPY_LIST] = FIELD_TEXT,     [COPY_BYTES] = FIELD_BYTES,
		[COPY_MESSAGE] = FIELD_TEXT,  [COPY_STACK] = FIELD_STACK,
	};
	const struct ftrace_field *field = step->field;

	if (step->copy != COPY_NUMBER)
		return kinds[step->copy];
	if (!strcmp(field->type, "dev_t"))
		return FIELD_DEVICE;
	if (field->is_signed)
		return FIELD_INT;
	return look == LOOK_HEX || strchr(field->type, '*') ? FIELD_HEX : FIELD_UINT;
}

struct kernel_event *kernel_event_create(struct ftrace_saved *saved,
					 const struct ftrace_format *format, struct error *err)
{
	AUTO(free) struct kernel_event *event = NEW(struct kernel_event);
	AUTO(free) char *name = memory_format("%s:%s", format->system, format->name);
	enum printk_look looks[FTRACE_FIELDS_MAX] = { LOOK_PLAIN };
	struct field fields[FIELDS_MAX];
	uint8_t indexes[FIELDS_MAX];

	/* The kernel prints every system call's arguments in hex, so only their types tell. */
	if (strcmp(format->system, "syscalls") != 0)
		printk_find_looks(format, looks);
	event->saved = saved;
	event->step_count = (unsigned)MIN(format->fields.count, FIELDS_MAX - 1);
	event->stack = stack_layout_of(format);
	if (is_own(format, "bprint"))
		event->message_format = ftrace_format_field(format, "fmt");
	for (unsigned i = 0; i < event->step_count; i++) {
		struct step *step = &event->steps[i];

		step->field = &format->fields.items[i];
		step->copy = choose_copy(format, step->field, looks[i]);
		fields[i] =
			(struct field){ step->field->name, kind_of(step, looks[i]),
					step->field == event->message_format ? FIELD_QUIET : 0 };
		event->has_symbols |= step->copy == COPY_SYMBOL || step->copy >= COPY_MESSAGE;
	}
	event->type =
		trace_define(saved->context->trace, name, fields, event->step_count, indexes, err);
	for (unsigned i = 0; event->type && i < event->step_count; i++)
		event->steps[i].index = indexes[i];
	return event->type ? TAKE(event) : NULL;
}

void kernel_event_destroy(struct kernel_event *event)
{
	buffer_free(&event->scratch);
	free(event);
}

bool kernel_event_has_symbols(const struct kernel_event *event)
{
	return event->has_symbols;
}

static string_id constant(struct kernel_event *event, uint64_t address)
{
	const char *text = saved_string(event->saved, address);
	char number[DIGITS_ROOM];

	if (!text)
		*put_hex(number, address) = '\0';
	return trace_name(event->saved->context->trace, text ? text : number);
}

static void write_list(struct buffer *out, const struct ftrace_field *field, struct cursor in)
{
	unsigned size = element_size(field);

	for (uint64_t value; cursor_uint(&in, size, &value);) {
		char *at = buffer_reserve(out, DIGITS_ROOM + 1);

		if (out->size)
			*at++ = ',';
		buffer_commit(out, field->is_signed ? put_int(at, (int64_t)sign_extend(value, size))
						    : put_hex(at, value));
	}
}

static void write_message(struct kernel_event *event, const struct ftrace_record *record,
			  const struct ftrace_field *field)
{
	struct buffer *out = &event->scratch;

	if (event->message_format) {
		const char *format =
			saved_string(event->saved, ftrace_number(record, event->message_format));

		printk_render(event->saved->context, format ? format : "(the format is not known)",
			      ftrace_bytes(record, field), out);
	} else {
		struct cursor text = ftrace_text(record, field);

		buffer_add(out, text.at, cursor_left(&text));
	}
	if (out->size && out->data[out->size - 1] == '\n')
		out->size--;
}

static uint64_t copy_value(struct kernel_event *event, const struct step *step,
			   const struct ftrace_record *record, struct batch *batch)
{
	const struct ftrace_context *context = event->saved->context;
	const struct ftrace_field *field = step->field;
	struct cursor in;

	event->scratch.size = 0;
	switch (step->copy) {
	case COPY_NUMBER:
		return ftrace_number(record, field);
	case COPY_SYMBOL:
		return symbols_name(context->symbols, ftrace_number(record, field), NULL);
	case COPY_CONSTANT:
		return constant(event, ftrace_number(record, field));
	case COPY_NAME:
		return ftrace_name(context->trace, record, field);
	case COPY_STACK:
		return stack_whole(context, &event->stack, record);
	case COPY_TEXT:
	case COPY_BYTES:
		in = step->copy == COPY_TEXT ? ftrace_text(record, field)
					     : ftrace_bytes(record, field);
		return batch_add_blob(batch, in.at, cursor_left(&in));
	case COPY_LIST:
		write_list(&event->scratch, field, ftrace_bytes(record, field));
		break;
	case COPY_MESSAGE:
		write_message(event, record, field);
		break;
	}
	return batch_add_blob(batch, event->scratch.data, event->scratch.size);
}

void kernel_event_add(struct kernel_event *event, const struct ftrace_record *record,
		      struct batch *batch)
{
	if (!event->type->wanted)
		return;
	struct row row = ftrace_add(batch, event->type->id, record);

	for (unsigned i = 0; i < event->step_count; i++) {
		const struct step *step = &event->steps[i];

		if (event->type->wanted_fields & BIT(step->index) &&
		    (step->field->shape == FTRACE_FIXED || ftrace_has(record, step->field)))
			row_set(row, step->index, copy_value(event, step, record, batch));
	}
}

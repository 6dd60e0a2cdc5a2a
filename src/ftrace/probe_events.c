/* Turns the records of ktrail's own probes into func.entry and func.return. */
#include "ftrace/probe_events.h"

#include <ctype.h>
#include <stdio.h>

#include "base/digits.h"
#include "ftrace/handler.h"
#include "ftrace/signatures.h"

#define HASH_LENGTH 8
#define STRING_SHOWN_MAX 256

struct shown_argument {
	char label[sizeof(((struct argument *)0)->name) + 1]; /* "count=" */
	unsigned label_length;
	enum argument_kind kind;
	unsigned size;
	const struct ftrace_field *value, *string;
};

/* How the calls of one function are shown. */
struct layout {
	char *function;
	string_id name; /* STRING_EMPTY until it is needed, and after a sweep */
	uint64_t copy;  /* as from symbols_function */
	struct shown_argument arguments[FUNC_ARGS], result;
	unsigned count;
};

struct probe_handler {
	struct ftrace_handler handler;
	const struct ftrace_context *context;
	const struct ftrace_field *address, *caller, *stack_pointer, *globals[FUNC_GLOBALS];
	struct probe_name event_name;
	struct layout from_format;
	/* For the event of a glob: */
	struct signatures *signatures;
	VECTOR(struct layout *) layouts;
	struct map by_function; /* from a string_id and a copy to an index + 1 */
	struct buffer text;
};

struct probe_name probe_name_of_function(const char *function)
{
	struct probe_name name;

	snprintf(name.text, sizeof(name.text), "%s", function);
	for (char *at = name.text; *at; at++)
		*at = isalnum((unsigned char)*at) ? *at : '_';
	return name;
}

char probe_name_of_event(const char *event, struct probe_name *name)
{
	size_t length = strlen(event);

	if (length < HASH_LENGTH + 4 || event[1] != '_' || event[length - HASH_LENGTH - 1] != '_' ||
	    !strchr((char[]){ PROBE_ENTRY, PROBE_STOP, PROBE_RETURN, 0 }, *event))
		return 0;
	snprintf(name->text, sizeof(name->text), "%.*s", (int)(length - HASH_LENGTH - 3),
		 event + 2);
	return *event;
}

static struct probe_handler *probe_of(struct ftrace_handler *handler)
{
	return CONTAINER_OF(handler, struct probe_handler, handler);
}

static void describe(struct shown_argument *shown, const char *name, enum argument_kind kind,
		     unsigned size)
{
	snprintf(shown->label, sizeof(shown->label), "%.*s=", (int)sizeof(shown->label) - 2, name);
	shown->label_length = (unsigned)strlen(shown->label);
	shown->kind = kind;
	shown->size = size;
}

static const struct btf *btf_of(void *owner, const char *module)
{
	const struct ftrace_context *context = ((struct probe_handler *)owner)->context;

	if (!module && context->btf)
		return context->btf;
	return context->module_btf ? context->module_btf(context->owner, module) : NULL;
}

static struct layout *layout_from_btf(struct probe_handler *probe, uint64_t address, uint64_t copy)
{
	const struct symbol *symbol = symbols_find(probe->context->symbols, address);
	struct signature signature = signature_unknown(ARGUMENTS_IN_REGISTERS);
	struct layout *layout = NEW(struct layout);

	/* BTF describes only one of the functions that share a name. */
	if (symbol && !copy)
		signatures_find(probe->signatures, symbol->module, symbol->name, &signature);
	*layout = probe->from_format;
	layout->copy = copy;
	layout->count = MIN(layout->count, signature.count);
	for (unsigned i = 0; i < layout->count; i++)
		describe(&layout->arguments[i], signature.arguments[i].name,
			 signature.arguments[i].kind, signature.arguments[i].size);
	describe(&layout->result, "", signature.result.kind, signature.result.size);
	return layout;
}

static const struct layout *layout_in_glob(struct probe_handler *probe, uint64_t address)
{
	uint64_t copy;
	string_id name = symbols_function(probe->context->symbols, address, &copy);
	uint64_t *index = map_at(&probe->by_function, name, copy);

	if (UNLIKELY(!*index)) {
		struct layout *layout = *VECTOR_ADD(probe->layouts) =
			layout_from_btf(probe, address, copy);

		layout->name = name;
		*index = probe->layouts.count;
	}
	return probe->layouts.items[*index - 1];
}

/* The event's name is right even if the module is gone; the symbol adds only dots and length. */
static void name_function(struct probe_handler *probe, uint64_t address)
{
	struct layout *layout = &probe->from_format;

	if (!layout->function) {
		const struct symbol *symbol = symbols_find(probe->context->symbols, address);
		bool agree = symbol && !strcmp(probe_name_of_function(symbol->name).text,
					       probe->event_name.text);

		layout->function =
			memory_copy_string(agree ? symbol->name : probe->event_name.text);
		if (agree)
			symbols_function(probe->context->symbols, address, &layout->copy);
	}
	layout->name = trace_name(probe->context->trace, layout->function);
}

static const struct layout *layout_of(struct probe_handler *probe,
				      const struct ftrace_record *record)
{
	if (probe->signatures)
		return layout_in_glob(probe, ftrace_number(record, probe->address));
	if (UNLIKELY(!probe->from_format.name))
		name_function(probe, ftrace_number(record, probe->address));
	return &probe->from_format;
}

/* The rest of the register holds whatever it held before. */
static uint64_t value_of(const struct ftrace_record *record, const struct shown_argument *argument)
{
	uint64_t value = ftrace_number(record, argument->value);

	if (argument->kind == ARGUMENT_SIGNED)
		return sign_extend(value, argument->size);
	return argument->size < 8 ? value & (BIT(8 * argument->size) - 1) : value;
}

/* Symbols have no sizes, so only an exact hit is certain. */
static const char *symbol_at(struct symbols *symbols, uint64_t address)
{
	size_t count;
	const struct symbol *all = symbols_all(symbols, &count);
	const struct symbol *symbol =
		count && address >= all->address ? symbols_find(symbols, address) : NULL;

	return symbol && symbol->address == address ? symbol->name : NULL;
}

/* A string that the kernel could not fetch has no bytes at all, not even its NUL. */
static bool show_string(struct buffer *out, const struct ftrace_record *record,
			const struct ftrace_field *field)
{
	struct cursor fetched = ftrace_bytes(record, field), text = ftrace_text(record, field);

	if (!cursor_left(&fetched))
		return false;
	buffer_add_char(out, '"');
	buffer_add(out, text.at, MIN(cursor_left(&text), STRING_SHOWN_MAX));
	buffer_add_string(out, cursor_left(&text) > STRING_SHOWN_MAX ? "...\"" : "\"");
	return true;
}

static void show(struct probe_handler *probe, const struct ftrace_record *record,
		 const struct shown_argument *argument, uint64_t value)
{
	struct buffer *out = &probe->text;
	const char *symbol;

	if (out->size)
		buffer_add_char(out, ' ');
	buffer_add(out, argument->label, argument->label_length);
	if (argument->string && value && show_string(out, record, argument->string))
		return;
	if (argument->kind == ARGUMENT_POINTER &&
	    (symbol = symbol_at(probe->context->symbols, value))) {
		buffer_add_string(out, symbol);
		return;
	}
	char *at = buffer_reserve(out, DIGITS_ROOM);

	buffer_commit(out, argument->kind == ARGUMENT_SIGNED     ? put_int(at, (int64_t)value)
			   : argument->kind == ARGUMENT_UNSIGNED ? put_uint(at, value)
								 : put_hex(at, value));
}

static void copy_field(const struct ftrace_record *record, const struct ftrace_field *from,
		       struct row row, unsigned to)
{
	if (ftrace_has(record, from))
		row_set(row, to, ftrace_number(record, from));
}

static void decode_entry(struct ftrace_handler *handler, const struct ftrace_record *record,
			 struct batch *batch)
{
	struct probe_handler *probe = probe_of(handler);
	const struct layout *layout = layout_of(probe, record);
	uint64_t caller = ftrace_number(record, probe->caller);

	/* A tail call from a function with a return probe "returns" to the start of its trampoline.
	 */
	if (symbol_at(probe->context->symbols, caller))
		caller = 0;
	struct row row = ftrace_add_call(probe->context, batch, record, layout->name, caller);

	if (layout->copy)
		row_set(row, FUNC_ADDRESS, layout->copy);
	if (!ftrace_has(record, probe->stack_pointer))
		return;
	copy_field(record, probe->stack_pointer, row, FUNC_STACK_POINTER);
	for (unsigned i = 0; i < FUNC_GLOBALS; i++)
		copy_field(record, probe->globals[i], row, FUNC_GLOBAL0 + i);
	probe->text.size = 0;
	for (unsigned i = 0; i < layout->count; i++) {
		uint64_t value = value_of(record, &layout->arguments[i]);

		row_set(row, FUNC_ARG0 + i, value);
		show(probe, record, &layout->arguments[i], value);
	}
	if (probe->text.size)
		row_set(row, FUNC_ARGS_TEXT,
			batch_add_blob(batch, probe->text.data, probe->text.size));
}

static void decode_return(struct ftrace_handler *handler, const struct ftrace_record *record,
			  struct batch *batch)
{
	const struct layout *layout = layout_of(probe_of(handler), record);
	struct row row = ftrace_add(batch, EVENT_FUNC_RETURN, record);

	row_set(row, FUNC_FUNCTION, layout->name);
	if (layout->result.value && layout->result.size)
		row_set(row, FUNC_RET, value_of(record, &layout->result));
}

static void forget_names(struct ftrace_handler *handler)
{
	struct probe_handler *probe = probe_of(handler);

	probe->from_format.name = STRING_EMPTY;
	while (probe->layouts.count)
		free(probe->layouts.items[--probe->layouts.count]);
	map_clear(&probe->by_function);
}

static void close_handler(struct ftrace_handler *handler)
{
	struct probe_handler *probe = probe_of(handler);

	forget_names(handler);
	if (probe->signatures)
		signatures_destroy(probe->signatures);
	VECTOR_FREE(probe->layouts);
	map_free(&probe->by_function);
	buffer_free(&probe->text);
	free(probe->from_format.function);
}

static void bind_arguments(struct layout *layout, const struct ftrace_format *format)
{
	static const char kinds[] = { ARGUMENT_SIGNED, ARGUMENT_UNSIGNED, ARGUMENT_BITS,
				      ARGUMENT_POINTER, 0 };

	for (size_t i = 0; i < format->fields.count; i++) {
		const struct ftrace_field *field = &format->fields.items[i];
		char kind = field->name[0];

		if (!kind || field->name[1] != '_')
			continue;
		if (kind == PROBE_STRING && layout->count)
			layout->arguments[layout->count - 1].string = field;
		if (!strchr(kinds, kind) || field->shape != FTRACE_NUMBER ||
		    layout->count == FUNC_ARGS)
			continue;
		layout->arguments[layout->count].value = field;
		describe(&layout->arguments[layout->count++], field->name + 2, kind, field->size);
	}
	const struct ftrace_field *result = ftrace_format_field(format, PROBE_RESULT);

	layout->result.value = result;
	if (result)
		describe(&layout->result, "",
			 result->is_signed ? ARGUMENT_SIGNED : ARGUMENT_UNSIGNED, result->size);
}

static struct ftrace_handler *bind_probe(const struct ftrace_context *context,
					 const struct ftrace_format *format)
{
	struct probe_name name;
	char role = probe_name_of_event(format->name, &name);
	const struct ftrace_field *address =
		ftrace_format_field(format, role == PROBE_RETURN ? "__probe_func" : "__probe_ip");

	if (!role || !address ||
	    (strcmp(format->system, PROBE_SYSTEM_KTRACER) != 0 &&
	     strncmp(format->system, PROBE_SYSTEM_PRIVATE, strlen(PROBE_SYSTEM_PRIVATE)) != 0))
		return NULL;
	struct probe_handler *probe = NEW(struct probe_handler);

	probe->handler =
		(struct ftrace_handler){ role == PROBE_RETURN ? decode_return : decode_entry,
					 forget_names, close_handler };
	probe->context = context;
	probe->event_name = name;
	probe->address = address;
	probe->caller = ftrace_format_field(format, PROBE_CALLER);
	probe->stack_pointer = ftrace_format_field(format, PROBE_STACK_POINTER);
	for (unsigned i = 0; i < FUNC_GLOBALS; i++) {
		char field[sizeof(PROBE_GLOBAL) + 1];

		snprintf(field, sizeof(field), PROBE_GLOBAL "%u", i);
		probe->globals[i] = ftrace_format_field(format, field);
	}
	bind_arguments(&probe->from_format, format);
	if (!strcmp(name.text, PROBE_GLOB))
		probe->signatures = signatures_create(btf_of, probe);
	return &probe->handler;
}

static const struct ftrace_mapper probe_mapper = { bind_probe };
REGISTER(ftrace_mappers, probe_mapper);

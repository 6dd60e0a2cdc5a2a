/* Keeps a trace's types, facts and warnings. */
#include "event/trace.h"

#include <stdarg.h>
#include <stdio.h>
#include <xxhash.h>

#include "event/stack.h"

#define NAME_LENGTH_MAX 255
#define FACTS_MAX 16384

struct trace *trace_create(void)
{
	struct trace *trace = NEW(struct trace);

	trace->info.start = trace->info.end = trace->since = TIME_MIN;
	trace->until = TIME_MAX;
	names_init(&trace->names);
	trace->stacks = stacks_create();
	trace_add_task_info(trace, 0, ID_UNKNOWN, ID_UNKNOWN, STRING_EMPTY);
	builtin_define_all(trace);
	trace_want(trace, EVENT_TRACE_LOST, ALL_FIELDS);
	return trace;
}

void trace_destroy(struct trace *trace)
{
	for (size_t i = 0; i < trace->types.count; i++)
		free(trace->types.items[i]);
	for (size_t i = 0; i < trace->texts.count; i++)
		free(trace->texts.items[i]);
	VECTOR_FREE(trace->types);
	VECTOR_FREE(trace->texts);
	VECTOR_FREE(trace->info.facts);
	VECTOR_FREE(trace->info.pauses);
	VECTOR_FREE(trace->task_infos);
	VECTOR_FREE(trace->unused_task_infos);
	VECTOR_FREE(trace->kept_task_infos);
	map_free(&trace->types_by_name);
	map_free(&trace->first_task_infos);
	map_free(&trace->further_task_infos);
	VECTOR_FREE(trace->unused_slots);
	VECTOR_FREE(trace->holders);
	VECTOR_FREE(trace->info.clock_steps);
	stacks_destroy(trace->stacks);
	names_free(&trace->names);
	free(trace);
}

const char *trace_copy_text(struct trace *trace, const char *text, size_t length)
{
	return *VECTOR_ADD(trace->texts) = memory_copy_text(text, length);
}

struct event_type *trace_find_type(const struct trace *trace, const char *name)
{
	XXH128_hash_t hash = XXH3_128bits(name, strlen(name));
	const uint64_t *id = map_find(&trace->types_by_name, hash.low64, hash.high64);

	return id ? trace_type(trace, (type_id)*id) : NULL;
}

static struct event_type *add_type(struct trace *trace, const char *name)
{
	XXH128_hash_t hash = XXH3_128bits(name, strlen(name));
	struct event_type *type = NEW(struct event_type);

	type->id = (type_id)trace->types.count;
	type->name = trace_copy_text(trace, name, strlen(name));
	*VECTOR_ADD(trace->types) = type;
	*map_at(&trace->types_by_name, hash.low64, hash.high64) = type->id;
	return type;
}

static bool stored_alike(enum field_kind a, enum field_kind b)
{
	if (a == FIELD_STACK || b == FIELD_STACK)
		return a == b;
	return kind_is_name(a) == kind_is_name(b) && kind_is_blob(a) == kind_is_blob(b);
}

/* Finds or adds a field, among those not in `taken`. Returns -1 if the type is full. */
static int place_field(struct trace *trace, struct event_type *type, const struct field *field,
		       uint64_t taken, unsigned limit)
{
	char name[NAME_LENGTH_MAX + FIELDS_MAX + 2];
	size_t length = strnlen(field->name, NAME_LENGTH_MAX);

	memcpy(name, field->name, length);
	for (;; name[length++] = '_') {
		name[length] = '\0';
		int index = type_field(type, name);
		bool reserved = !strcmp(name, "stack") && field->kind != FIELD_STACK;

		if (index < 0 && !reserved)
			break;
		if (!reserved && !(taken & BIT(index)) &&
		    stored_alike(type->fields[index].kind, field->kind))
			return index;
	}
	if (type->field_count >= limit)
		return -1;
	type->fields[type->field_count] = *field;
	type->fields[type->field_count].name = trace_copy_text(trace, name, length);
	trace->schema_version++;
	return (int)type->field_count++;
}

struct event_type *trace_define(struct trace *trace, const char *name, const struct field *fields,
				size_t count, uint8_t *indexes, struct error *err)
{
	static const struct field stack = { "stack", FIELD_STACK, FIELD_SPARSE };
	struct event_type *type = trace_find_type(trace, name);
	uint32_t version = trace->schema_version;
	uint64_t taken = 0;
	int index = 0;

	if (!type && (trace->types.count >= TYPES_MAX || strlen(name) > NAME_LENGTH_MAX)) {
		error_set(err, "the limit is %d kinds of event, with names of up to %d bytes",
			  TYPES_MAX, NAME_LENGTH_MAX);
		return NULL;
	}
	if (!type)
		type = add_type(trace, name);
	for (size_t i = 0; i < count && index >= 0; i++) {
		bool has_stack = fields[i].kind == FIELD_STACK && !strcmp(fields[i].name, "stack");

		has_stack = has_stack || type_field(type, "stack") >= 0;
		index = place_field(trace, type, &fields[i], taken, FIELDS_MAX - !has_stack);
		taken |= index < 0 ? 0 : BIT(index);
		if (indexes)
			indexes[i] = (uint8_t)index;
	}
	type->stack_field = (unsigned)place_field(trace, type, &stack, 0, FIELDS_MAX);
	if (trace->on_type && version != trace->schema_version)
		trace->on_type(trace->on_type_context, type);
	if (index >= 0)
		return type;
	error_set(err, "the event %s has more than %d fields", name, FIELDS_MAX - 1);
	return NULL;
}

static struct trace_fact *find_fact(const struct trace *trace, const char *key)
{
	for (size_t i = 0; i < trace->info.facts.count; i++)
		if (!strcmp(trace->info.facts.items[i].key, key))
			return &trace->info.facts.items[i];
	return NULL;
}

void trace_set_fact(struct trace *trace, const char *key, const char *value)
{
	struct trace_fact *fact = find_fact(trace, key);

	if (fact ? !strcmp(fact->value, value) : trace->info.facts.count >= FACTS_MAX)
		return;
	if (!fact) {
		fact = VECTOR_ADD(trace->info.facts);
		fact->key = trace_copy_text(trace, key, strlen(key));
	}
	trace->facts_version++;
	fact->value = trace_copy_text(trace, value, strlen(value));
}

const char *trace_fact(const struct trace *trace, const char *key)
{
	const struct trace_fact *fact = find_fact(trace, key);

	return fact ? fact->value : NULL;
}

bool trace_is_decoded(const struct trace *trace)
{
	return trace_fact(trace, "decode") != NULL;
}

bool trace_is_wrapped(const struct trace *trace)
{
	return trace->info.first_chunk || trace_fact(trace, FACT_WRAPPED);
}

void trace_filtered(struct trace *trace, const char *options)
{
	const char *before = trace->info.filtered;
	AUTO(free) char *both = before ? memory_format("%s; %s", before, options) : NULL;
	const char *text = both ? both : options;

	trace->info.filtered = trace_copy_text(trace, text, strlen(text));
}

PRINTF_LIKE(2, 0) static void warn(struct trace *trace, const char *format, va_list args)
{
	char text[1024];

	vsnprintf(text, sizeof(text), format, args);
	if (trace->on_warning)
		trace->on_warning(text);
}

void trace_warn(struct trace *trace, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	warn(trace, format, args);
	va_end(args);
}

void trace_damaged(struct trace *trace, const char *format, ...)
{
	va_list args;

	trace->info.damaged = true;
	va_start(args, format);
	warn(trace, format, args);
	va_end(args);
}

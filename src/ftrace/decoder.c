/* Decides for each format what its records become, and attaches stacks to their events. */
#include "ftrace/decoder.h"

#include <fnmatch.h>

#include "ftrace/kernel_event.h"
#include "ftrace/mapping.h"
#include "ftrace/stack.h"

REGISTRY(ftrace_mappers);

#define ID_MAX UINT16_MAX
#define UNKNOWN_MESSAGES_MAX 4
/* Bits of common_flags. A record and its stack are written in the same one of these contexts. */
#define IN_NMI 0x40
#define CONTEXTS 4

/* How the records of one format are delivered; settled when the first one comes. */
struct route {
	struct ftrace_format *format;
	struct mapped *mapped;
	struct ftrace_handler *handler;
	struct kernel_event *kernel_event;
	bool loaded, settled, declared, refused;
};

/* The event that a stack would belong to. */
struct last_event {
	uint64_t batch_number;
	int32_t tid;
	uint32_t index; /* in the batch, or NO_EVENT if it was not wanted */
};

struct ftrace_decoder {
	struct ftrace_context context;
	struct ftrace_saved saved;
	struct mapping_memory memory;
	VECTOR(struct route) routes; /* by id */
	VECTOR(struct last_event) last_events;
	uint64_t batch_number;
	uint32_t stack_id; /* beyond ID_MAX if stacks are events of their own */
	struct stack_layout stack;
	struct map tracer_frames;
	unsigned unknown_ids;
	bool symbols_loaded, formats_loaded;
};

struct ftrace_decoder *ftrace_decoder_create(const struct ftrace_context *context)
{
	struct ftrace_decoder *decoder = NEW(struct ftrace_decoder);

	decoder->context = *context;
	decoder->saved.context = &decoder->context;
	decoder->memory.saved = &decoder->saved;
	decoder->batch_number = 1;
	decoder->stack_id = UINT32_MAX;
	return decoder;
}

static void route_free(struct route *route)
{
	if (route->handler && route->handler->close)
		route->handler->close(route->handler);
	free(route->handler);
	if (route->mapped)
		mapped_destroy(route->mapped);
	if (route->kernel_event)
		kernel_event_destroy(route->kernel_event);
	if (route->format)
		ftrace_format_destroy(route->format);
}

void ftrace_decoder_destroy(struct ftrace_decoder *decoder)
{
	for (size_t id = 0; id < decoder->routes.count; id++)
		route_free(&decoder->routes.items[id]);
	VECTOR_FREE(decoder->routes);
	VECTOR_FREE(decoder->last_events);
	map_free(&decoder->tracer_frames);
	mapping_memory_free(&decoder->memory);
	saved_free(&decoder->saved);
	free(decoder);
}

const struct ftrace_context *ftrace_decoder_context(const struct ftrace_decoder *decoder)
{
	return &decoder->context;
}

static void need_fields(struct ftrace_decoder *decoder, struct route *route)
{
	if (!route->loaded && !route->format->fields.count && decoder->context.load_fields)
		decoder->context.load_fields(decoder->context.owner, route->format);
	route->loaded = true;
}

void ftrace_decoder_add_format(struct ftrace_decoder *decoder, struct ftrace_format *format)
{
	struct route *route = format->id <= ID_MAX ? VECTOR_AT(decoder->routes, format->id) : NULL;

	if (!route || route->format) {
		ftrace_format_destroy(format);
		return;
	}
	route->format = format;
	if (!decoder->context.raw && !strcmp(format->system, "ftrace") &&
	    !strcmp(format->name, "kernel_stack"))
		decoder->stack_id = format->id;
}

int ftrace_decoder_parse_format(struct ftrace_decoder *decoder, const char *system,
				struct cursor text, struct error *err)
{
	struct ftrace_format *format = ftrace_format_parse(system, text, err);

	if (!format)
		return -1;
	ftrace_decoder_add_format(decoder, format);
	return 0;
}

void ftrace_decoder_set_symbols(struct ftrace_decoder *decoder, struct symbols *symbols)
{
	decoder->context.symbols = symbols;
	map_clear(&decoder->tracer_frames);
}

void ftrace_decoder_add_strings(struct ftrace_decoder *decoder, struct cursor text)
{
	saved_parse_strings(&decoder->saved, text);
}

void ftrace_decoder_add_task(struct ftrace_decoder *decoder, int32_t tid, int32_t pid,
			     struct cursor comm)
{
	saved_add_task(&decoder->saved, tid, pid, comm);
}

void ftrace_decoder_add_comms(struct ftrace_decoder *decoder, struct cursor text)
{
	saved_parse_tasks(&decoder->saved, text, true);
}

void ftrace_decoder_add_tgids(struct ftrace_decoder *decoder, struct cursor text)
{
	saved_parse_tasks(&decoder->saved, text, false);
}

static int define_type(struct ftrace_decoder *decoder, struct route *route, struct error *err)
{
	need_fields(decoder, route);
	if (!route->kernel_event)
		route->kernel_event = kernel_event_create(&decoder->saved, route->format, err);
	return route->kernel_event ? 0 : -1;
}

/* Whether the format's records will appear with the kernel's field of this name, unasked. */
static bool shows_field(struct ftrace_decoder *decoder, struct route *route, const char *name)
{
	need_fields(decoder, route);
	if (!ftrace_format_field(route->format, name))
		return false;
	struct mapped *mapped =
		decoder->context.raw ? NULL : mapped_create(&decoder->memory, route->format);
	bool shows = !mapped;

	if (mapped)
		mapped_destroy(mapped);
	return shows;
}

static bool matches(const char *pattern, const struct ftrace_format *format)
{
	AUTO(free) char *name = memory_format("%s:%s", format->system, format->name);

	return !fnmatch(pattern, name, 0);
}

int ftrace_decoder_declare(struct ftrace_decoder *decoder, const char *pattern, struct error *err)
{
	const char *field = pattern[0] == '.' ? pattern + 1 : NULL;

	for (size_t id = 0; id < decoder->routes.count; id++) {
		struct route *route = &decoder->routes.items[id];

		if (!route->format ||
		    !(field ? shows_field(decoder, route, field) : matches(pattern, route->format)))
			continue;
		if (define_type(decoder, route, err) < 0)
			return -1;
		route->declared |= !field;
	}
	return 0;
}

void ftrace_decoder_keep(struct ftrace_decoder *decoder)
{
	for (size_t id = 0; id < decoder->routes.count; id++) {
		struct route *route = &decoder->routes.items[id];

		if (route->mapped)
			map_clear(&route->mapped->cache);
		if (route->handler && route->handler->keep)
			route->handler->keep(route->handler);
	}
	mapping_memory_forget(&decoder->memory);
	symbols_forget_names(decoder->context.symbols);
}

static void need_symbols(struct ftrace_decoder *decoder)
{
	if (!decoder->symbols_loaded && decoder->context.load_symbols)
		decoder->context.load_symbols(decoder->context.owner);
	decoder->symbols_loaded = true;
}

/* A record whose format is missing still says when, where and for whom something happened. */
static void add_unknown_format(struct ftrace_decoder *decoder, uint32_t id)
{
	struct ftrace_format *format = ftrace_format_create("ftrace", "unknown", id);
	const char *excuse = decoder->context.excuse;

	if (decoder->unknown_ids++ < UNKNOWN_MESSAGES_MAX)
		trace_damaged(decoder->context.trace,
			      "the format of event %u is missing, so its records are shown as "
			      "ftrace:unknown%s%s",
			      id, excuse ? ": " : "", excuse ? excuse : "");
	ftrace_format_add_field(format, "u16", "id", 0, 2, false);
	ftrace_format_add_field(format, "u8[]", "data", 8, 0, false);
	ftrace_decoder_add_format(decoder, format);
}

static struct route *settle(struct ftrace_decoder *decoder, uint32_t id)
{
	struct route *route = VECTOR_AT(decoder->routes, id);

	if (!route->format && !decoder->formats_loaded && decoder->context.load_formats) {
		decoder->formats_loaded = true;
		decoder->context.load_formats(decoder->context.owner);
		route = &decoder->routes.items[id];
	}
	if (!route->format)
		add_unknown_format(decoder, id);
	need_fields(decoder, route);
	route->settled = true;
	if (id == decoder->stack_id)
		decoder->stack = stack_layout_of(route->format);
	route->mapped = mapped_create(&decoder->memory, route->format);
	REGISTRY_EACH(struct ftrace_mapper, mapper, ftrace_mappers)
		if (!route->mapped && !route->handler && !decoder->context.raw)
			route->handler = mapper->bind(&decoder->context, route->format);
	if (route->handler || id == decoder->stack_id ||
	    (route->mapped && route->mapped->mapping->flags & MAPPING_SYMBOLS))
		need_symbols(decoder);
	return route;
}

static void add_kernel_event(struct ftrace_decoder *decoder, struct route *route,
			     const struct ftrace_record *record, struct batch *batch)
{
	if (UNLIKELY(!route->kernel_event)) {
		struct error err;

		if (route->refused)
			return;
		route->kernel_event = kernel_event_create(&decoder->saved, route->format, &err);
		route->refused = !route->kernel_event;
		if (route->refused) {
			trace_damaged(decoder->context.trace, "%s; its records are left out",
				      err.text);
			return;
		}
	}
	if (!decoder->symbols_loaded && kernel_event_has_symbols(route->kernel_event))
		need_symbols(decoder);
	kernel_event_add(route->kernel_event, record, batch);
}

static struct last_event *last_event(struct ftrace_decoder *decoder,
				     const struct ftrace_record *record)
{
	unsigned context = record->flags & IN_NMI            ? 3
			   : record->flags & FUNC_IN_HARDIRQ ? 2
							     : !!(record->flags & FUNC_IN_SOFTIRQ);

	return VECTOR_AT(decoder->last_events, (size_t)record->cpu * CONTEXTS + context);
}

/* Returns false if the stack's event is not at hand. */
static bool attach_stack(struct ftrace_decoder *decoder, const struct ftrace_record *record,
			 struct batch *batch)
{
	struct last_event *last = last_event(decoder, record);

	if (last->batch_number != decoder->batch_number || last->tid != record->tid)
		return false;
	last->batch_number = 0;
	if (last->index != NO_EVENT)
		row_set(batch_row(batch, last->index),
			trace_type(batch->trace, batch->type[last->index])->stack_field,
			stack_of_event(&decoder->context, &decoder->stack, record,
				       &decoder->tracer_frames));
	return true;
}

/* Returns false if the record is to appear under the kernel's name instead. */
static bool add_builtin(struct ftrace_decoder *decoder, struct route *route,
			const struct ftrace_record *record, struct batch *batch)
{
	struct mapped *mapped = route->mapped;

	if (route->handler) {
		route->handler->decode(route->handler, record, batch);
		return true;
	}
	if (mapped && (mapped_wanted(mapped) || mapped->mapping->flags & MAPPING_ALWAYS) &&
	    !mapped->mapping->decode(mapped, record, batch))
		return false;
	return mapped && !decoder->context.raw;
}

static uint32_t id_of(const struct ftrace_record *record)
{
	return (uint32_t)ftrace_load(record->data, 2, record->big_endian);
}

void ftrace_decode(struct ftrace_decoder *decoder, struct ftrace_record *record,
		   struct batch *batch)
{
	uint32_t id = id_of(record), before = batch->count;
	struct route *route = id < decoder->routes.count && decoder->routes.items[id].settled
				      ? &decoder->routes.items[id]
				      : settle(decoder, id);

	record->flags = record->data[2];
	record->preempt = record->data[3];
	record->tid = (int32_t)ftrace_load(record->data + 4, 4, record->big_endian);
	record->task_info =
		saved_task_info(&decoder->saved, record->tid, record->cpu, record->time);
	if (UNLIKELY(id == decoder->stack_id) && attach_stack(decoder, record, batch) &&
	    !route->declared)
		return;
	if (!add_builtin(decoder, route, record, batch) || route->declared)
		add_kernel_event(decoder, route, record, batch);
	if (decoder->stack_id <= ID_MAX && id != decoder->stack_id)
		*last_event(decoder, record) =
			(struct last_event){ decoder->batch_number, record->tid,
					     batch->count > before ? batch->count - 1 : NO_EVENT };
}

bool ftrace_decoder_is_stack(const struct ftrace_decoder *decoder,
			     const struct ftrace_record *record)
{
	return id_of(record) == decoder->stack_id;
}

void ftrace_decoder_end_batch(struct ftrace_decoder *decoder)
{
	decoder->batch_number++;
}

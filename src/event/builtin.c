/* Turns the rows of builtin.def into types. */
#include "event/builtin.h"

#include "event/trace.h"

#define DETAIL (FIELD_SPARSE | FIELD_QUIET)

/* clang-format off */
/* Each list of fields ends in one without a name. */
#define FIELD(index, name, kind, ...) { name, FIELD_##kind, __VA_ARGS__ },
#define SHARED(id, fields) static const struct field shared_##id[] = { fields { 0 } };
#define EVENT(id, name, about, when, first, fields) \
	static const struct field own_##id[] = { fields { 0 } };
#define RESULT(id, name, about, origin, fields) \
	static const struct field own_##id[] = { fields { 0 } };
#include "event/builtin.def"
#undef SHARED
#undef EVENT
#undef RESULT

#define SHARED(id, fields)
#define EVENT(id, name, about, when, first, fields) \
	{ name, about, { shared_##first, own_##id }, TAKEN_##when },
#define RESULT(id, name, about, opener, fields) \
	{ name, about, { shared_NONE, own_##id }, .origin = (opener) },
static const struct builtin {
	const char *name, *about;
	const struct field *lists[2];
	enum builtin_when when;
	type_id origin;
} builtins[BUILTIN_TYPES] = {
#include "event/builtin.def"
};
/* clang-format on */

_Static_assert(BUILTIN_EVENTS < 62, "a set of events is one word, with two bits to spare");

const struct field *const block_fields = shared_BLOCK, *const ios_fields = own_IOS;

uint64_t builtin_events(enum builtin_when when)
{
	uint64_t events = 0;

	for (size_t id = 0; id < BUILTIN_EVENTS; id++)
		if (builtins[id].when == when)
			events |= BIT(id);
	return events;
}

/* The CSV of a stream has columns for every event, so those of a new one must come last too. */
static bool is_new_event(type_id id)
{
	const uint64_t released = EVENT_RANGE(SYSCALL_ENTRY, SCHED_WAKEUP) | FILE_EVENTS |
				  BLOCK_EVENTS | EVENT_RANGE(PAGE_FAULT, NET_TRANSMIT) |
				  EVENT_RANGE(SIGNAL_SEND, IRQ_RETURN) |
				  EVENT_RANGE(FUNC_ENTRY, TRACE_LOST);

	return id < BUILTIN_EVENTS && !(released & BIT(id));
}

static void mark_appended(struct event_type *type)
{
	for (unsigned i = is_new_event(type->id) ? 0 : type->stack_field + 1; i < type->field_count;
	     i++)
		type->fields[i].flags |= FIELD_APPENDED;
}

void builtin_define_all(struct trace *trace)
{
	for (size_t id = 0; id < BUILTIN_TYPES; id++) {
		const struct builtin *builtin = &builtins[id];
		struct field fields[FIELDS_MAX];
		struct error never;
		size_t count = 0;

		for (size_t i = 0; i < ARRAY_COUNT(builtin->lists); i++)
			for (const struct field *field = builtin->lists[i]; field->name; field++)
				fields[count++] = *field;
		struct event_type *type =
			trace_define(trace, builtin->name, fields, count, NULL, &never);

		type->about = builtin->about;
		mark_appended(type);
		if (id >= BUILTIN_EVENTS)
			type->origin = trace_type(trace, builtin->origin);
	}
}

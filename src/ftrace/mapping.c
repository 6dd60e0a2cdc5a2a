/* Finds the row for a format, and lists the rows as the origins of the built-in events. */
#include "ftrace/mapping.h"

#include <fnmatch.h>

#define ORIGINS_MAX 64

static const struct mapping *const tables[] = {
	syscall_mappings, task_mappings,   sched_mappings,
	block_mappings,   system_mappings, function_mappings,
};

#define EACH_MAPPING(row)                                                                          \
	for (size_t table = 0; table < ARRAY_COUNT(tables); table++)                               \
		for (const struct mapping *row = tables[table]; (row)->system; (row)++)

const struct ftrace_origin *ftrace_origins(size_t *count)
{
	static struct ftrace_origin origins[ORIGINS_MAX];

	*count = 0;
	EACH_MAPPING(row)
	{
		if (!(row->flags & MAPPING_UNLISTED) && *count < ORIGINS_MAX)
			origins[(*count)++] =
				(struct ftrace_origin){ row->type, row->system, row->name,
							row->flags & MAPPING_OPTIONAL };
	}
	return origins;
}

static const struct ftrace_field *find_field(const struct ftrace_format *format, const char *names)
{
	const struct ftrace_field *field = NULL;

	while (!field && *names) {
		size_t length = strcspn(names, "|");
		AUTO(free) char *name = memory_copy_text(names, length);

		field = ftrace_format_field(format, name);
		names += length + !!names[length];
	}
	return field;
}

/* Returns the field that it cannot do without and that the format lacks, or NULL. */
static const char *bind_fields(struct mapped *mapped)
{
	for (size_t i = 0; i < MAPPING_FIELDS && mapped->mapping->fields[i]; i++) {
		const char *names = mapped->mapping->fields[i];
		bool optional = names[0] == '?';

		mapped->fields[i] = find_field(mapped->format, names + optional);
		if (!mapped->fields[i] && !optional)
			return names;
	}
	return NULL;
}

static void warn_of_field(const struct mapped *mapped, const char *field)
{
	if (mapped_wanted(mapped))
		trace_warn(mapped->context->trace,
			   "this kernel's %s:%s has no field '%.*s', so it gives no %s events",
			   mapped->format->system, mapped->format->name, (int)strcspn(field, "|"),
			   field, mapped->type->name);
}

struct mapped *mapped_create(struct mapping_memory *memory, const struct ftrace_format *format)
{
	const struct ftrace_context *context = memory->saved->context;

	EACH_MAPPING(row)
	{
		struct mapped bound = { row, context, format, memory,
					trace_type(context->trace, row->type) };

		if (context->tasks_known && row->type != EVENT_FUNC_ENTRY &&
		    row->type != EVENT_FUNC_RETURN)
			continue;
		/* With --raw, a task keeps the one name that the kernel's own text gives it. */
		if (context->raw && type_is_process(row->type))
			continue;
		if (strcmp(row->system, format->system) != 0 || fnmatch(row->name, format->name, 0))
			continue;
		const char *lacking = bind_fields(&bound);

		if (!lacking)
			return memcpy(NEW(struct mapped), &bound, sizeof(bound));
		warn_of_field(&bound, lacking);
	}
	return NULL;
}

void mapped_destroy(struct mapped *mapped)
{
	map_free(&mapped->cache);
	free(mapped);
}

void mapping_memory_forget(struct mapping_memory *memory)
{
	memset(memory->syscall_names, 0, sizeof(memory->syscall_names));
	map_clear(&memory->irq_names);
	wakings_keep(&memory->wakings, memory->saved->context->trace);
}

void mapping_memory_free(struct mapping_memory *memory)
{
	VECTOR_FREE(memory->last_syscalls);
	map_free(&memory->born);
	map_free(&memory->disks);
	map_free(&memory->irq_names);
	VECTOR_FREE(memory->interrupts);
	wakings_free(&memory->wakings);
}

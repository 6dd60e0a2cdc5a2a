/* Rebuilds each event's format from the structs that the kernel prints its `format` files from. */
#include "import/crashdump/kernel.h"

#define EVENTS_MAX 65536
#define NAME_SIZE 256
#define PRINT_SIZE (64 << 10)
#define COMMON_FIELDS_SIZE 8
/* TRACE_EVENT_FL_TRACEPOINT up to Linux 6.12, for a kernel whose BTF leaves the constant out. */
#define USUAL_TRACEPOINT_FLAG 16

static bool read_text(struct kernel_memory *memory, uint64_t base, const char *path,
		      char text[NAME_SIZE])
{
	return kernel_string(memory, kernel_value(memory, base, path), text, NAME_SIZE);
}

void events_system(struct dead_kernel *kernel, uint64_t call, char *system, size_t size)
{
	uint64_t class = kernel_value(kernel->memory, call, "trace_event_call.class");

	kernel_string(kernel->memory,
		      kernel_value(kernel->memory, class, "trace_event_class.system"), system,
		      size);
}

static void add_format(struct dead_kernel *kernel, uint64_t call, struct ftrace_decoder *decoder)
{
	struct kernel_memory *memory = kernel->memory;
	uint64_t id = kernel_value(memory, call, "trace_event_call.event.type");
	uint64_t name_at = kernel_value(memory, call, "trace_event_call.name");
	char system[NAME_SIZE], name[NAME_SIZE];

	if (kernel_value(memory, call, "trace_event_call.flags") & kernel->tracepoint_flag)
		name_at = kernel_value(memory, name_at, "tracepoint.name");
	events_system(kernel, call, system, sizeof(system));
	if (!id || !system[0] || !kernel_string(memory, name_at, name, sizeof(name)) ||
	    map_find(&kernel->events, id, 0))
		return;
	*map_at(&kernel->events, id, 0) = call;
	ftrace_decoder_add_format(decoder, ftrace_format_create(system, name, (uint32_t)id));
}

int events_files(struct dead_kernel *kernel, const struct kernel_instance *instance,
		 struct addresses *files, struct error *err)
{
	struct kernel_memory *memory = kernel->memory;

	return kernel_list(memory,
			   instance->address + kernel_member(memory, "trace_array.events").offset,
			   kernel_member(memory, "trace_event_file.list"), EVENTS_MAX, files, err);
}

/* The top-level instance, which comes first, has a file for every event. */
static int list_calls(struct dead_kernel *kernel, struct addresses *calls, struct error *err)
{
	if (kernel->at[AT_EVENTS])
		return dead_kernel_list(kernel, AT_EVENTS, "trace_event_call.list", EVENTS_MAX,
					"event formats", calls, err);
	if (events_files(kernel, &kernel->instances.items[0], calls, err) < 0)
		return -1;
	for (size_t i = 0; i < calls->count; i++)
		calls->items[i] = kernel_value(kernel->memory, calls->items[i],
					       "trace_event_file.event_call");
	return 0;
}

int events_add_formats(struct dead_kernel *kernel, struct ftrace_decoder *decoder,
		       struct error *err)
{
	AUTO_VALUE(addresses_free) struct addresses calls = { 0 };

	if (!kernel_constant(kernel->memory, "TRACE_EVENT_FL_TRACEPOINT", &kernel->tracepoint_flag))
		kernel->tracepoint_flag = USUAL_TRACEPOINT_FLAG;
	if (list_calls(kernel, &calls, err) < 0)
		return -1;
	for (size_t i = 0; i < calls.count; i++)
		add_format(kernel, calls.items[i], decoder);
	return 0;
}

/* An array's type may hold a macro for its length, and the kernel then has the number beside it. */
static void add_field(struct ftrace_format *format, const char *type, const char *name,
		      const struct ftrace_field *layout)
{
	size_t before = format->fields.count;

	ftrace_format_add_field(format, type, name, layout->offset, layout->size,
				layout->is_signed);
	if (format->fields.count > before && layout->count && strchr(type, '['))
		format->fields.items[before].count = layout->count;
}

/* The entries of all system calls share a class, so each has its fields in its own metadata. */
static uint64_t field_list(struct kernel_memory *memory, uint64_t call,
			   const struct ftrace_format *format)
{
	if (!strcmp(format->system, "syscalls") && !strncmp(format->name, "sys_enter_", 10))
		return kernel_value(memory, call, "trace_event_call.data") +
		       kernel_member(memory, "syscall_metadata.enter_fields").offset;
	return kernel_value(memory, call, "trace_event_call.class") +
	       kernel_member(memory, "trace_event_class.fields").offset;
}

static bool add_listed_fields(struct kernel_memory *memory, uint64_t call,
			      struct ftrace_format *format)
{
	AUTO_VALUE(addresses_free) struct addresses fields = { 0 };
	char type[NAME_SIZE], name[NAME_SIZE];
	struct error ignored;

	if (kernel_list(memory, field_list(memory, call, format),
			kernel_member(memory, "ftrace_event_field.link"), FTRACE_FIELDS_MAX,
			&fields, &ignored))
		return false;
	/* The last field comes first. */
	while (fields.count) {
		uint64_t at = fields.items[--fields.count];
		struct ftrace_field layout = {
			.offset = (uint32_t)kernel_value(memory, at, "ftrace_event_field.offset"),
			.size = (uint32_t)kernel_value(memory, at, "ftrace_event_field.size"),
			.count = (uint32_t)kernel_value(memory, at, "ftrace_event_field.len"),
			.is_signed = kernel_value(memory, at, "ftrace_event_field.is_signed"),
		};

		if (!read_text(memory, at, "ftrace_event_field.type", type) ||
		    !read_text(memory, at, "ftrace_event_field.name", name))
			return false;
		add_field(format, type, name, &layout);
	}
	return true;
}

/*
 * The kernel makes that list from a table in its image, which no filter drops. Probes and the
 * entries of system calls have a function in the table instead, marked by a type of -1.
 */
static bool add_tabled_fields(struct kernel_memory *memory, uint64_t call,
			      struct ftrace_format *format)
{
	uint64_t class = kernel_value(memory, call, "trace_event_call.class");
	uint64_t at = kernel_value(memory, class, "trace_event_class.fields_array"), type_at;
	struct ftrace_field layout = { .offset = COMMON_FIELDS_SIZE };
	char type[NAME_SIZE], name[NAME_SIZE];

	for (size_t i = 0; i < FTRACE_FIELDS_MAX; i++) {
		uint32_t align = (uint32_t)kernel_value(memory, at, "trace_event_fields.align");

		if (!kernel_get(memory, at, kernel_member(memory, "trace_event_fields.type"),
				&type_at))
			return false;
		if (!type_at)
			return true;
		if (!align || !kernel_string(memory, type_at, type, sizeof(type)) ||
		    !read_text(memory, at, "trace_event_fields.name", name))
			return false;
		layout.offset = (layout.offset + layout.size + align - 1) / align * align;
		layout.size = (uint32_t)kernel_value(memory, at, "trace_event_fields.size");
		layout.count = (uint32_t)kernel_value(memory, at, "trace_event_fields.len");
		layout.is_signed = kernel_value(memory, at, "trace_event_fields.is_signed");
		add_field(format, type, name, &layout);
		at += kernel_member(memory, "trace_event_fields").size;
	}
	return false;
}

static bool try_fields(struct dead_kernel *kernel, uint64_t call, struct ftrace_format *format,
		       bool (*add)(struct kernel_memory *, uint64_t, struct ftrace_format *))
{
	AUTO(ftrace_format_destroy)
	struct ftrace_format *attempt =
		ftrace_format_create(format->system, format->name, format->id);
	struct ftrace_format before = *format;

	if (!add(kernel->memory, call, attempt))
		return false;
	format->fields = attempt->fields;
	attempt->fields = before.fields;
	return true;
}

void events_load_fields(struct dead_kernel *kernel, struct ftrace_format *format)
{
	const uint64_t *call = map_find(&kernel->events, format->id, 0);
	AUTO(free) char *print = memory_resize(NULL, PRINT_SIZE, 1);

	if (!call)
		return;
	kernel_string(kernel->memory,
		      kernel_value(kernel->memory, *call, "trace_event_call.print_fmt"), print,
		      PRINT_SIZE);
	free(format->print);
	format->print = memory_copy_string(print);
	if (try_fields(kernel, *call, format, add_listed_fields) ||
	    try_fields(kernel, *call, format, add_tabled_fields))
		return;
	ftrace_format_add_field(format, "u8[]", "data", COMMON_FIELDS_SIZE, 0, false);
	if (!kernel->said_formats_missing)
		trace_damaged(
			kernel->trace,
			"%s lacks the fields of %s:%s, and perhaps of more, so they are shown "
			"as bytes: %s",
			kernel->image->name, format->system, format->name,
			kernel_image_excuse(kernel->image));
	kernel->said_formats_missing = true;
}

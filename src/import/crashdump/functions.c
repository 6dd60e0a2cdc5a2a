/* Finds which functions were being traced: by the function tracer, by kprobes and by fprobes. */
#include "import/crashdump/crashdump.h"
#include "import/crashdump/kernel.h"

#define FUNCTIONS_MAX (1 << 20)
#define HASH_BITS_MAX 20
#define EVENT_ENABLED BIT(0)
/* The filter waits for a module, so being empty does not make it take every function. */
#define HASH_AWAITS_MODULE BIT(0)

struct search {
	struct dead_kernel *kernel;
	struct kernel_memory *memory;
	struct words names;
	size_t steps;
};

static int count_step(struct search *search, struct error *err)
{
	if (++search->steps > 4 * (size_t)FUNCTIONS_MAX)
		return error_set(
			err, "its list of traced functions is absurdly long, or runs in a loop");
	return 0;
}

static void add_function(struct search *search, uint64_t address)
{
	struct dead_kernel *kernel = search->kernel;

	if (address)
		*VECTOR_ADD(search->names) =
			trace_string(kernel->trace, symbols_name(kernel->symbols, address, NULL))
				->text;
}

/* `ops` is a struct ftrace_ops. */
static uint64_t filter_of(struct kernel_memory *memory, uint64_t ops)
{
	return kernel_value(memory, kernel_value(memory, ops, "ftrace_ops.func_hash"),
			    "ftrace_ops_hash.filter_hash");
}

static int add_filter(struct search *search, uint64_t hash, struct error *err)
{
	struct kernel_memory *memory = search->memory;
	uint64_t bits = kernel_value(memory, hash, "ftrace_hash.size_bits");
	uint64_t buckets = kernel_value(memory, hash, "ftrace_hash.buckets"), address;
	struct member link = kernel_member(memory, "ftrace_func_entry.hlist");
	struct member ip = kernel_member(memory, "ftrace_func_entry.ip");

	for (uint64_t i = 0; buckets && i < BIT(MIN(bits, HASH_BITS_MAX)); i++) {
		uint64_t at = buckets + i * memory->abi.long_size;

		do {
			if (count_step(search, err) < 0)
				return -1;
			at = kernel_pointer(memory, at);
			if (at && kernel_get(memory, at - link.offset, ip, &address))
				add_function(search, address);
		} while (at);
	}
	return 0;
}

static int add_tracer(struct search *search, const struct kernel_instance *instance,
		      struct error *err)
{
	struct kernel_memory *memory = search->memory;
	uint64_t hash =
		filter_of(memory, kernel_value(memory, instance->address, "trace_array.ops"));

	if (strncmp(instance->tracer, "function", strlen("function")) != 0 || !hash)
		return 0;
	if (!kernel_value(memory, hash, "ftrace_hash.count") &&
	    !(kernel_value(memory, hash, "ftrace_hash.flags") & HASH_AWAITS_MODULE))
		*VECTOR_ADD(search->names) = "*";
	return add_filter(search, hash, err);
}

/* An fprobe has a filter like the function tracer's, or in newer kernels an array. */
static int add_fprobe(struct search *search, uint64_t probe, struct error *err)
{
	struct kernel_memory *memory = search->memory;
	struct member ops = kernel_member(memory, "trace_fprobe.fp.ops");

	if (ops.found)
		return add_filter(search, filter_of(memory, probe + ops.offset), err);
	uint64_t list = kernel_value(memory, probe, "trace_fprobe.fp.hlist_array");
	uint64_t count = (uint32_t)kernel_value(memory, list, "fprobe_hlist.size"), address;
	uint64_t nodes = list + kernel_member(memory, "fprobe_hlist.array").offset;
	uint32_t size = kernel_member(memory, "fprobe_hlist_node").size;
	struct member hook = kernel_member(memory, "fprobe_hlist_node.addr");

	for (uint64_t i = 0; i < count && kernel_get(memory, nodes + i * size, hook, &address);
	     i++) {
		if (count_step(search, err) < 0)
			return -1;
		add_function(search, address);
	}
	return 0;
}

/* One event may have several probes. */
static int add_probes(struct search *search, uint64_t call, bool fprobes, struct error *err)
{
	AUTO_VALUE(addresses_free) struct addresses probes = { 0 };
	struct kernel_memory *memory = search->memory;
	uint64_t event = call - kernel_member(memory, "trace_probe_event.call").offset;
	struct member link =
		kernel_member(memory, fprobes ? "trace_fprobe.tp.list" : "trace_kprobe.tp.list");

	if (kernel_list(memory, event + kernel_member(memory, "trace_probe_event.probes").offset,
			link, FUNCTIONS_MAX, &probes, err) < 0)
		return -1;
	for (size_t i = 0; i < probes.count; i++) {
		if (count_step(search, err) < 0)
			return -1;
		if (!fprobes)
			add_function(search, kernel_value(memory, probes.items[i],
							  "trace_kprobe.rp.kp.addr"));
		else if (add_fprobe(search, probes.items[i], err) < 0)
			return -1;
	}
	return 0;
}

/* A halted ktracer has its probes, but disabled. */
static bool belongs(struct search *search, const struct kernel_instance *instance, uint64_t file,
		    uint64_t call)
{
	char system[sizeof(instance->name)];

	events_system(search->kernel, call, system, sizeof(system));
	return kernel_value(search->memory, file, "trace_event_file.flags") & EVENT_ENABLED ||
	       !strcmp(system, instance->name);
}

static int add_events(struct search *search, const struct kernel_instance *instance,
		      struct error *err)
{
	AUTO_VALUE(addresses_free) struct addresses files = { 0 };
	struct kernel_memory *memory = search->memory;
	uint64_t kprobe = 0, fprobe = 0;

	kernel_constant(memory, "TRACE_EVENT_FL_KPROBE", &kprobe);
	kernel_constant(memory, "TRACE_EVENT_FL_FPROBE", &fprobe);
	if (events_files(search->kernel, instance, &files, err) < 0)
		return -1;
	for (size_t i = 0; i < files.count; i++) {
		uint64_t call = kernel_value(memory, files.items[i], "trace_event_file.event_call");
		uint64_t flags = kernel_value(memory, call, "trace_event_call.flags");

		if (flags & (kprobe | fprobe) && belongs(search, instance, files.items[i], call) &&
		    add_probes(search, call, flags & fprobe, err) < 0)
			return -1;
	}
	return 0;
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int crashdump_image_functions(struct kernel_image *image, const char *instance,
			      struct buffer *names, struct error *err)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();
	AUTO(dead_kernel_close) struct dead_kernel *kernel = dead_kernel_open(image, trace, err);
	const struct kernel_instance *chosen =
		kernel ? dead_kernel_instance(kernel, instance, err) : NULL;

	if (!chosen)
		return -1;
	struct search search = { kernel, kernel->memory };
	bool failed = add_tracer(&search, chosen, err) < 0 || add_events(&search, chosen, err) < 0;

	VECTOR_SORT(search.names, by_text);
	for (size_t i = 0; i < search.names.count && !failed; i++)
		if (!i || search.names.items[i] != search.names.items[i - 1])
			buffer_printf(names, "%s\n", search.names.items[i]);
	words_free(&search.names);
	return failed ? -1 : 0;
}

int crashdump_functions(const char *path, const char *instance, struct buffer *names,
			struct error *err)
{
	AUTO(input_close) struct input *in = input_open(path, err);

	if (!in)
		return -1;
	if (!dump_file_recognises(in))
		return error_set(err, "%s is not a crash dump", in->name);
	struct kernel_image *image = dump_file_open(in, err);

	if (!image || crashdump_image_functions(image, instance, names, err) < 0)
		return error_wrap(err, "%s", in->name);
	return 0;
}

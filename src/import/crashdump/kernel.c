/* Opens a crashed kernel, and picks one of its trace buffers. */
#include "import/crashdump/kernel.h"

#include <bpf/btf.h>
#include <inttypes.h>

#include "ftrace/kernel_search.h"

#define BTF_BYTES_MAX (64 << 20)
#define KTRACER_INSTANCE "ktracer"

static int read_btf(struct dead_kernel *kernel, struct error *err)
{
	if (!kernel->at[AT_BTF_START])
		kernel_search_btf(kernel->memory, kernel->symbols, &kernel->at[AT_BTF_START],
				  &kernel->at[AT_BTF_STOP]);
	uint64_t start = kernel->at[AT_BTF_START], size = kernel->at[AT_BTF_STOP] - start;

	if (!start || !kernel->at[AT_BTF_STOP] || !size)
		return error_set(err, "its kernel has no BTF, which gives the layout of the trace "
				      "buffers (build it with CONFIG_DEBUG_INFO_BTF)");
	if (size > BTF_BYTES_MAX)
		return error_set(err, "its BTF claims %" PRIu64 " bytes, and the limit is %d MiB",
				 size, BTF_BYTES_MAX >> 20);
	AUTO(free) void *bytes = memory_resize(NULL, size, 1);

	if (!kernel->memory->read(kernel->memory, start, bytes, size))
		return error_set(err, "its BTF is missing: %s", kernel_image_excuse(kernel->image));
	kernel->memory->btf = kernel->btf = btf__new(bytes, (uint32_t)size);
	return kernel->btf ? 0 : error_set(err, "its BTF is damaged");
}

static void search_for_landmarks(struct dead_kernel *kernel)
{
	uint64_t found[KERNEL_VARIABLES];

	kernel_search_variables(kernel->memory, kernel->symbols, found, KERNEL_VARIABLES);
	kernel->at[AT_INSTANCES] = found[VARIABLE_INSTANCES];
	kernel->at[AT_FIRST_TASK] = found[VARIABLE_FIRST_TASK];
	kernel->at[AT_SAVED_COMMS] = found[VARIABLE_SAVED_COMMS];
	kernel->at[AT_MODULES] = found[VARIABLE_MODULES];
	kernel->at[AT_MODULE_BTFS] = found[VARIABLE_MODULE_BTFS];
	kernel->at[AT_UTS_NAMESPACE] = vmcoreinfo_number(kernel->image, "SYMBOL(init_uts_ns)");
}

/* Each buffer has a copy of the number. The top-level one is the last on the list. */
static uint32_t count_cpus(struct dead_kernel *kernel)
{
	struct kernel_memory *memory = kernel->memory;
	uint64_t cpus;

	if (kernel->at[AT_CPU_COUNT] && kernel_uint(memory, kernel->at[AT_CPU_COUNT], 4, &cpus))
		return (uint32_t)cpus;
	uint64_t top = kernel_pointer(memory, kernel->at[AT_INSTANCES] + memory->abi.long_size) -
		       kernel_member(memory, "trace_array.list").offset;
	uint64_t buffer = kernel_value(memory, top, "trace_array.array_buffer.buffer");

	return MAX((uint32_t)kernel_value(memory, buffer, "trace_buffer.cpus"), 1);
}

static int read_kernel(struct dead_kernel *kernel, struct error *err)
{
	if (kallsyms_read(kernel, err) < 0 || read_btf(kernel, err) < 0)
		return -1;
	if (!kernel->at[AT_INSTANCES])
		search_for_landmarks(kernel);
	if (!kernel->at[AT_INSTANCES])
		return error_set(
			err,
			"its trace buffers cannot be found: the kernel lacks CONFIG_FTRACE, "
			"or %s",
			kernel_image_excuse(kernel->image));
	kernel->memory->cpus = count_cpus(kernel);
	kernel->memory->page_size = (uint32_t)vmcoreinfo_number(kernel->image, "PAGESIZE");
	int missing = kernel_instances_read(kernel->memory, kernel->at[AT_INSTANCES],
					    &kernel->instances, err);

	if (missing < 0)
		return -1;
	if (missing && !kernel->instances.count)
		return error_set(err, "its trace buffers are missing: %s",
				 kernel_image_excuse(kernel->image));
	if (kernel->image->cut)
		trace_damaged(kernel->trace, "%s is cut short", kernel->image->name);
	if (missing)
		trace_damaged(kernel->trace, "%s lacks some of its instances: %s",
			      kernel->image->name, kernel_image_excuse(kernel->image));
	return modules_add_symbols(kernel, err);
}

struct dead_kernel *dead_kernel_open(struct kernel_image *image, struct trace *trace,
				     struct error *err)
{
	AUTO(dead_kernel_close) struct dead_kernel *kernel = NEW(struct dead_kernel);

	*kernel = (struct dead_kernel){ image, &image->memory, trace, symbols_create(trace) };
	return read_kernel(kernel, err) < 0 ? NULL : TAKE(kernel);
}

void dead_kernel_close(struct dead_kernel *kernel)
{
	for (size_t i = 0; i < kernel->module_btfs.count; i++) {
		free(kernel->module_btfs.items[i].module);
		btf__free(kernel->module_btfs.items[i].btf);
	}
	VECTOR_FREE(kernel->module_btfs);
	btf__free(kernel->btf);
	kernel_instances_free(&kernel->instances);
	map_free(&kernel->events);
	symbols_destroy(kernel->symbols);
	kernel_memory_free(kernel->memory);
	kernel_image_close(kernel->image);
	free(kernel);
}

int dead_kernel_list(struct dead_kernel *kernel, enum landmark head, const char *link, size_t limit,
		     const char *what, struct addresses *entries, struct error *err)
{
	struct member member = kernel_member(kernel->memory, link);

	if (!kernel->at[head] || !member.found)
		return 0;
	int result = kernel_list(kernel->memory, kernel->at[head], member, limit, entries, err);

	if (result > 0)
		trace_damaged(kernel->trace, "%s lacks some of its %s: %s", kernel->image->name,
			      what, kernel_image_excuse(kernel->image));
	return result < 0 ? error_wrap(err, "listing its %s", what) : 0;
}

static const struct kernel_instance *find_instance(struct dead_kernel *kernel, const char *name)
{
	for (size_t i = 0; i < kernel->instances.count; i++)
		if (!strcmp(kernel->instances.items[i].name, name))
			return &kernel->instances.items[i];
	return NULL;
}

static const char *list_instances(struct dead_kernel *kernel)
{
	AUTO_VALUE(buffer_free) struct buffer list = { 0 };

	for (size_t i = 0; i < kernel->instances.count; i++) {
		const struct kernel_instance *instance = &kernel->instances.items[i];

		buffer_printf(&list, "%s%s (%" PRIu64 " records)", i ? ", " : "", instance->name,
			      instance->records);
	}
	trace_set_fact(kernel->trace, "instances", buffer_string(&list));
	return trace_fact(kernel->trace, "instances");
}

/* With several to choose from, it takes the fullest, so that `info` can still list them all. */
static const struct kernel_instance *default_instance(struct dead_kernel *kernel, const char *list)
{
	const struct kernel_instance *chosen = find_instance(kernel, KTRACER_INSTANCE);
	const struct kernel_instance *fullest = NULL;
	size_t with_records = 0;

	for (size_t i = 0; i < kernel->instances.count; i++) {
		const struct kernel_instance *instance = &kernel->instances.items[i];

		with_records += instance->records != 0;
		if (!fullest || instance->records > fullest->records)
			fullest = instance;
	}
	if (chosen && (chosen->records || !with_records))
		return chosen;
	if (with_records > 1)
		trace_warn(kernel->trace,
			   "reading the instance %s; --instance picks another of: %s",
			   fullest->name, list);
	return fullest;
}

const struct kernel_instance *dead_kernel_instance(struct dead_kernel *kernel, const char *name,
						   struct error *err)
{
	const char *list = list_instances(kernel);
	const struct kernel_instance *instance =
		name ? find_instance(kernel, name) : default_instance(kernel, list);

	if (!instance && name)
		error_usage(err, "it has no instance '%s', only: %s", name, list);
	else if (!instance)
		error_set(err, "it holds no trace records: its kernel had no trace buffer");
	return instance;
}

/* Lists a kernel's tracing instances, with their settings and counters. */
#include <inttypes.h>

#include "ftrace/clocks.h"
#include "ftrace/kernel_buffers.h"

#define INSTANCES_MAX 1024
#define RECORDING_OFF BIT(20) /* in trace_buffer.record_disabled */
#define OVERWRITES BIT(0)     /* in trace_buffer.flags */

bool kernel_cpu_buffer(struct kernel_memory *memory, const struct kernel_instance *instance,
		       unsigned cpu, uint64_t *address)
{
	uint64_t array = kernel_value(memory, instance->buffer, "trace_buffer.buffers");
	unsigned size = memory->abi.long_size;

	return kernel_uint(memory, array + (uint64_t)cpu * size, array ? size : 0, address);
}

uint64_t kernel_page_size(struct kernel_memory *memory, const struct kernel_instance *instance)
{
	uint64_t order = kernel_value(memory, instance->buffer, "trace_buffer.subbuf_order");

	return (uint64_t)memory->page_size << MIN(order, 31);
}

static void count_records(struct kernel_memory *memory, struct kernel_instance *instance)
{
	for (unsigned cpu = 0; cpu < instance->cpus; cpu++) {
		uint64_t at;

		if (!kernel_cpu_buffer(memory, instance, cpu, &at) || !at)
			continue;
		uint64_t overrun = kernel_value(memory, at, "ring_buffer_per_cpu.overrun");

		instance->overwritten += overrun;
		instance->records += kernel_value(memory, at, "ring_buffer_per_cpu.entries") -
				     overrun - kernel_value(memory, at, "ring_buffer_per_cpu.read");
		instance->cpu_bytes = kernel_value(memory, at, "ring_buffer_per_cpu.nr_pages") *
				      kernel_page_size(memory, instance);
	}
}

static bool read_instance(struct kernel_memory *memory, uint64_t address,
			  struct kernel_instance *instance)
{
	uint64_t buffer = kernel_value(memory, address, "trace_array.array_buffer.buffer");
	uint64_t name = kernel_value(memory, address, "trace_array.name");
	uint64_t tracer = kernel_value(memory, address, "trace_array.current_trace");

	*instance = (struct kernel_instance){
		.address = address,
		.buffer = buffer,
		.name = FTRACE_TOP_INSTANCE,
		.clock = ftrace_clock_name(kernel_value(memory, address, "trace_array.clock_id")),
		.on = !(kernel_value(memory, buffer, "trace_buffer.record_disabled") &
			RECORDING_OFF),
		.overwrites = kernel_value(memory, buffer, "trace_buffer.flags") & OVERWRITES,
		.cpus = memory->cpus,
	};
	if (name && !kernel_string(memory, name, instance->name, sizeof(instance->name)))
		strcpy(instance->name, "unnamed");
	kernel_string(memory, kernel_value(memory, tracer, "tracer.name"), instance->tracer,
		      sizeof(instance->tracer));
	count_records(memory, instance);
	return kernel_value(memory, buffer, "trace_buffer.buffers");
}

int kernel_instances_read(struct kernel_memory *memory, uint64_t list,
			  struct kernel_instances *instances, struct error *err)
{
	AUTO_VALUE(addresses_free) struct addresses arrays = { 0 };
	struct member link = kernel_member(memory, "trace_array.list");

	if (!link.found || !kernel_member(memory, "trace_array.array_buffer.buffer").found)
		return error_set(err, "this kernel's BTF does not describe its trace buffers");
	if (memory->cpus > CPUS_MAX)
		return error_set(err, "the kernel claims %" PRIu32 " CPUs, and the limit is %d",
				 memory->cpus, CPUS_MAX);
	int missing = kernel_list(memory, list, link, INSTANCES_MAX, &arrays, err);

	/* The kernel puts the newest first. */
	while (missing >= 0 && arrays.count) {
		struct kernel_instance instance;

		if (read_instance(memory, arrays.items[--arrays.count], &instance))
			*VECTOR_ADD(*instances) = instance;
		else
			missing = 1;
	}
	return missing < 0 ? error_wrap(err, "listing the trace buffers") : missing;
}

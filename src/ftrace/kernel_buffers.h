/* The trace buffers in a kernel's memory, read without consuming them. */
#pragma once

#include "ftrace/kernel_memory.h"
#include "ftrace/merge.h"

struct kernel_instance {
	uint64_t address, buffer; /* of its struct trace_array and struct trace_buffer */
	char name[256], tracer[32];
	const char *clock;
	bool on, overwrites;
	unsigned cpus;
	uint64_t cpu_bytes;            /* the size of one CPU's buffer */
	uint64_t records, overwritten; /* by the kernel's counters, on all CPUs */
};

struct kernel_instances {
	struct kernel_instance *items;
	size_t count, capacity;
};

static inline void kernel_instances_free(struct kernel_instances *instances)
{
	VECTOR_FREE(*instances);
}

/* `list` is the address of ftrace_trace_arrays. Returns 1 if some could not be read, as a list. */
int kernel_instances_read(struct kernel_memory *memory, uint64_t list,
			  struct kernel_instances *instances, struct error *err);

/*
 * Notes which pages hold each CPU's records, and adds a stream for each CPU to the merge. Pages
 * that cannot be read are gaps, and damage of the trace. `name` is the dump's, for messages. All
 * arguments but the instance outlive the result, and that outlives the merge's last read.
 */
struct kernel_pages *kernel_pages_open(struct kernel_memory *memory,
				       const struct kernel_instance *instance, const char *name,
				       struct trace *trace, struct ftrace_merge *merge,
				       struct error *err);
/* Reads all pages now, before the first record is taken, so that a live buffer can run on. */
void kernel_pages_copy(struct kernel_pages *pages);
void kernel_pages_close(struct kernel_pages *pages);
DEFINE_AUTO(kernel_pages_close, struct kernel_pages)

/* The address of a CPU's struct ring_buffer_per_cpu, or 0 if it has none. False if unreadable. */
bool kernel_cpu_buffer(struct kernel_memory *memory, const struct kernel_instance *instance,
		       unsigned cpu, uint64_t *address);
/* The bytes of a page of the buffer, with its header. */
uint64_t kernel_page_size(struct kernel_memory *memory, const struct kernel_instance *instance);

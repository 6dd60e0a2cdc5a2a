/* Names for the tasks in the records: from those that were alive, and from ftrace's own cache. */
#include <inttypes.h>

#include "import/crashdump/kernel.h"

#define COMM_SIZE 16
#define TASKS_MAX (1 << 22)

struct task_layout {
	struct member tid, pid, comm, signal, thread_list, thread_link;
};

static void add_name(struct dead_kernel *kernel, struct ftrace_decoder *decoder, uint64_t tid,
		     int32_t pid, uint64_t comm_at)
{
	char comm[COMM_SIZE];

	kernel_string(kernel->memory, comm_at, comm, sizeof(comm));
	ftrace_decoder_add_task(decoder, (int32_t)tid, pid, cursor_over(comm, strlen(comm)));
}

static int add_saved(struct dead_kernel *kernel, struct ftrace_decoder *decoder, struct error *err)
{
	struct kernel_memory *memory = kernel->memory;
	uint64_t cache = kernel_pointer(memory, kernel->at[AT_SAVED_COMMS]);
	uint64_t count = kernel_value(memory, cache, "saved_cmdlines_buffer.cmdline_num");
	uint64_t tids = kernel_value(memory, cache, "saved_cmdlines_buffer.map_cmdline_to_pid");
	struct member names = kernel_member(memory, "saved_cmdlines_buffer.saved_cmdlines");
	/* It was a pointer before it became an array at the struct's end. */
	uint64_t names_at =
		names.size ? kernel_pointer(memory, cache + names.offset) : cache + names.offset;

	if (count > TASKS_MAX)
		return error_set(err, "it claims %" PRIu64 " saved task names, and the limit is %d",
				 count, TASKS_MAX);
	for (uint64_t i = 0, tid; i < count && kernel_uint(memory, tids + 4 * i, 4, &tid); i++)
		add_name(kernel, decoder, tid, ID_UNKNOWN, names_at + i * COMM_SIZE);
	return 0;
}

static int list_threads(struct dead_kernel *kernel, const struct task_layout *layout,
			struct addresses *threads, struct error *err)
{
	AUTO_VALUE(addresses_free) struct addresses leaders = { 0 };
	struct member link = kernel_member(kernel->memory, "task_struct.tasks");
	uint64_t signal;

	if (!kernel->at[AT_FIRST_TASK] || !link.found)
		return 0;
	if (kernel_list(kernel->memory, kernel->at[AT_FIRST_TASK] + link.offset, link, TASKS_MAX,
			&leaders, err) < 0)
		return -1;
	for (size_t i = 0; i < leaders.count && threads->count < TASKS_MAX; i++) {
		*VECTOR_ADD(*threads) = leaders.items[i];
		if (kernel_get(kernel->memory, leaders.items[i], layout->signal, &signal) &&
		    kernel_list(kernel->memory, signal + layout->thread_list.offset,
				layout->thread_link, TASKS_MAX, threads, err) < 0)
			return -1;
	}
	return 0;
}

/* The kernel may have died of a damaged task list, which is no reason to withhold its trace. */
static void add_living(struct dead_kernel *kernel, struct ftrace_decoder *decoder)
{
	AUTO_VALUE(addresses_free) struct addresses threads = { 0 };
	struct kernel_memory *memory = kernel->memory;
	struct task_layout layout = {
		kernel_member(memory, "task_struct.pid"),
		kernel_member(memory, "task_struct.tgid"),
		kernel_member(memory, "task_struct.comm"),
		kernel_member(memory, "task_struct.signal"),
		kernel_member(memory, "signal_struct.thread_head"),
		kernel_member(memory, "task_struct.thread_node"),
	};
	uint64_t tid, pid;
	struct error err;

	if (list_threads(kernel, &layout, &threads, &err) < 0)
		trace_damaged(kernel->trace, "%s: listing its tasks: %s", kernel->image->name,
			      err.text);
	for (size_t i = 0; i < threads.count; i++)
		if (kernel_get(memory, threads.items[i], layout.tid, &tid) &&
		    kernel_get(memory, threads.items[i], layout.pid, &pid))
			add_name(kernel, decoder, tid, (int32_t)pid,
				 threads.items[i] + layout.comm.offset);
}

/* The later name wins. A running buffer ends at the crash, and a stopped one where the cache does.
 */
int task_names_add(struct dead_kernel *kernel, const struct kernel_instance *instance,
		   struct ftrace_decoder *decoder, struct error *err)
{
	if (!instance->on)
		add_living(kernel, decoder);
	if (add_saved(kernel, decoder, err) < 0)
		return -1;
	if (instance->on)
		add_living(kernel, decoder);
	return 0;
}

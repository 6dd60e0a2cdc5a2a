/*
 * The kernel's data lies in its image, beyond the code. Each word there that could be a pointer is
 * put to one test for each variable. A test starts with arithmetic that rules out nearly every
 * word, and then follows pointers until they lead back to where they started, which chance does
 * not do. The layouts come from BTF, which is itself found by its header.
 */
#include "ftrace/kernel_search.h"

#include <linux/btf.h>

#define STEP 4096
#define IMAGE_BYTES_MAX (128 << 20)
#define FAR_FROM_IMAGE (UINT64_C(1) << 32)
#define BTF_HEADER_SIZE 24
#define MODULE_ALIGNMENT 64 /* a cache line, at the least */
/* The table of saved names is larger than this, and is allocated as a power of two of pages. */
#define SAVED_COMMS_ALIGNMENT (128 << 10)
#define SAVED_COMMS_PIDS 32768

struct search {
	struct kernel_memory *memory;
	struct member array_self, array_list, array_name, task_leader, task_comm;
	struct member module_list, module_self, btf_list, btf_module;
};

/* Returns the variable's address if the word at `place` gives it away, or else 0. */
typedef uint64_t variable_test(const struct search *search, uint64_t place, uint64_t word);

static uint64_t address_of(struct symbols *symbols, const char *name)
{
	const struct symbol *symbol = symbols_find_name(symbols, name);

	return symbol ? symbol->address : 0;
}

static uint64_t btf_size_at(struct kernel_memory *memory, uint64_t address)
{
	uint8_t bytes[BTF_HEADER_SIZE];
	bool big = memory->abi.big_endian;

	if (!memory->read(memory, address, bytes, sizeof(bytes)))
		return 0;
	uint64_t types = ftrace_load(bytes + offsetof(struct btf_header, type_len), 4, big);
	uint64_t header = ftrace_load(bytes + offsetof(struct btf_header, hdr_len), 4, big);
	uint64_t strings = ftrace_load(bytes + offsetof(struct btf_header, str_off), 4, big);

	if (header < BTF_HEADER_SIZE || header > STEP || !types || strings < types ||
	    strings - types > STEP ||
	    ftrace_load(bytes + offsetof(struct btf_header, type_off), 4, big))
		return 0;
	return header + strings + ftrace_load(bytes + offsetof(struct btf_header, str_len), 4, big);
}

/* Programs that are built into the kernel bring a little BTF of their own, which lacks ftrace. */
static bool describes_ftrace(struct kernel_memory *memory, uint64_t start, uint64_t size)
{
	static const char name[] = "\0trace_array";
	char text[STEP + sizeof(name)];

	for (uint64_t left = MIN(size, IMAGE_BYTES_MAX); left;) {
		left -= MIN(left, STEP);
		size_t length = MIN(sizeof(text), size - left);

		if (!memory->read(memory, start + left, text, length))
			return false;
		if (memmem(text, length, name, sizeof(name)))
			return true;
	}
	return false;
}

void kernel_search_btf(struct kernel_memory *memory, struct symbols *symbols, uint64_t *start,
		       uint64_t *stop)
{
	uint64_t first = address_of(symbols, "_etext") / STEP * STEP;
	uint8_t page[STEP];

	for (uint64_t at = first; first && at - first < IMAGE_BYTES_MAX; at += STEP) {
		if (!memory->read(memory, at, page, STEP))
			continue;
		for (size_t i = 0; i < STEP; i += 4) {
			if (ftrace_load(page + i, 2, memory->abi.big_endian) != BTF_MAGIC ||
			    page[i + offsetof(struct btf_header, version)] != BTF_VERSION)
				continue;
			uint64_t size = btf_size_at(memory, at + i);

			if (size && describes_ftrace(memory, at + i, size)) {
				*start = at + i;
				*stop = *start + size;
				return;
			}
		}
	}
}

static bool links_back(struct kernel_memory *memory, uint64_t link, uint64_t next)
{
	return kernel_pointer(memory, next + memory->abi.long_size) == link;
}

/* The top-level instance points to itself. It is the oldest, so the list's head comes after it. */
static uint64_t test_instances(const struct search *search, uint64_t place, uint64_t array)
{
	if (!search->array_self.found || place - array != search->array_self.offset)
		return 0;
	uint64_t link = array + search->array_list.offset;
	uint64_t head = kernel_pointer(search->memory, link);

	if (head == link || !links_back(search->memory, link, head) ||
	    kernel_pointer(search->memory, array + search->array_name.offset) ||
	    !kernel_value(search->memory, array, "trace_array.current_trace"))
		return 0;
	return head;
}

static uint64_t test_first_task(const struct search *search, uint64_t place, uint64_t task)
{
	char comm[sizeof("swapper")];

	if (!search->task_leader.found || place - task != search->task_leader.offset)
		return 0;
	kernel_string(search->memory, task + search->task_comm.offset, comm, sizeof(comm));
	return strcmp(comm, "swapper") == 0 ? task : 0;
}

/* It has two tables, from slot to pid and from pid to slot. */
static uint64_t test_saved_comms(const struct search *search, uint64_t place, uint64_t cache)
{
	struct kernel_memory *memory = search->memory;
	uint64_t pid, slot_of_pid;

	if (cache % SAVED_COMMS_ALIGNMENT || cache - place + FAR_FROM_IMAGE < 2 * FAR_FROM_IMAGE)
		return 0;
	uint64_t slot = kernel_value(memory, cache, "saved_cmdlines_buffer.cmdline_idx");
	uint64_t pids = kernel_value(memory, cache, "saved_cmdlines_buffer.map_cmdline_to_pid");
	struct member slots = kernel_member(memory, "saved_cmdlines_buffer.map_pid_to_cmdline");

	if (slot >= kernel_value(memory, cache, "saved_cmdlines_buffer.cmdline_num") ||
	    !kernel_uint(memory, pids + 4 * slot, 4, &pid) || !pid ||
	    !kernel_uint(memory, cache + slots.offset + 4 * (pid % SAVED_COMMS_PIDS), 4,
			 &slot_of_pid))
		return 0;
	return slot_of_pid == slot ? place : 0;
}

static bool is_module(const struct search *search, uint64_t module)
{
	return module && module % MODULE_ALIGNMENT == 0 && search->module_self.found &&
	       kernel_pointer(search->memory, module + search->module_self.offset) == module;
}

static uint64_t test_modules(const struct search *search, uint64_t place, uint64_t next)
{
	if (!is_module(search, next - search->module_list.offset))
		return 0;
	return links_back(search->memory, place, next) ? place : 0;
}

static uint64_t test_module_btfs(const struct search *search, uint64_t place, uint64_t next)
{
	struct kernel_memory *memory = search->memory;
	uint64_t entry = next - search->btf_list.offset;

	if (!search->btf_module.found || next - place + FAR_FROM_IMAGE < 2 * FAR_FROM_IMAGE ||
	    !links_back(memory, place, next))
		return 0;
	uint64_t module = kernel_pointer(memory, entry + search->btf_module.offset);

	if (!is_module(search, module))
		return 0;
	uint64_t btf = kernel_value(memory, entry, "btf_module.btf");

	return btf_size_at(memory, kernel_value(memory, btf, "btf.data")) ? place : 0;
}

static variable_test *const tests[KERNEL_VARIABLES] = {
	[VARIABLE_INSTANCES] = test_instances,     [VARIABLE_FIRST_TASK] = test_first_task,
	[VARIABLE_SAVED_COMMS] = test_saved_comms, [VARIABLE_MODULES] = test_modules,
	[VARIABLE_MODULE_BTFS] = test_module_btfs,
};

static bool all_found(const uint64_t *addresses, size_t count)
{
	while (count && addresses[count - 1])
		count--;
	return !count;
}

static void search_range(const struct search *search, uint64_t start, uint64_t size,
			 uint64_t *addresses, size_t count)
{
	struct kernel_memory *memory = search->memory;
	unsigned width = memory->abi.long_size;
	uint8_t page[STEP];

	start -= start % STEP;
	for (uint64_t at = start; at - start < size && !all_found(addresses, count); at += STEP) {
		if (!memory->read(memory, at, page, STEP))
			continue;
		for (size_t i = 0; i < STEP; i += width) {
			uint64_t word = ftrace_load(page + i, width, memory->abi.big_endian);
			bool is_pointer = word & BIT(8 * width - 1) && word % width == 0;

			for (size_t k = 0; is_pointer && k < count; k++)
				if (!addresses[k])
					addresses[k] = tests[k](search, at + i, word);
		}
	}
}

void kernel_search_variables(struct kernel_memory *memory, struct symbols *symbols,
			     uint64_t *addresses, size_t count)
{
	uint64_t code_end = address_of(symbols, "_etext");
	uint64_t init_end = MAX(address_of(symbols, "_einittext"), code_end);
	const struct search search = {
		.memory = memory,
		.array_self = kernel_member(memory, "trace_array.array_buffer.tr"),
		.array_list = kernel_member(memory, "trace_array.list"),
		.array_name = kernel_member(memory, "trace_array.name"),
		.task_leader = kernel_member(memory, "task_struct.group_leader"),
		.task_comm = kernel_member(memory, "task_struct.comm"),
		.module_list = kernel_member(memory, "module.list"),
		.module_self = kernel_member(memory, "module.mkobj.mod"),
		.btf_list = kernel_member(memory, "btf_module.list"),
		.btf_module = kernel_member(memory, "btf_module.module"),
	};

	memset(addresses, 0, count * sizeof(*addresses));
	if (!code_end)
		return;
	/* The code that runs only at boot comes before the data on arm64, and after it on x86. */
	search_range(&search, init_end, IMAGE_BYTES_MAX, addresses, count);
	search_range(&search, code_end, MIN(init_end - code_end, IMAGE_BYTES_MAX), addresses,
		     count);
}

/* Writes and recognises the kernel parameters. It edits no boot configuration. */
#include "capture/ktracer/boot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/sysinfo.h>

#include "arch/arch.h"
#include "base/textfile.h"
#include "base/units.h"
#include "capture/ftrace/function_patterns.h"
#include "capture/ftrace/glob_cover.h"

/*
 * Says that the top-level buffer is ktracer's, and its size in KiB. With the dot, the kernel takes
 * it for a module's parameter and passes over it.
 */
#define MARK "ktracer.boot="
#define FILTER "ftrace_filter="
#define OTHER_PARAMETERS_SIZE 648 /* of the command line: ktracer's, and the machine's own */
#define MIB (UINT64_C(1) << 20)
/* Clear of the low memory that firmware and the kernel's unpacking use. */
#define PERSISTENT_ADDRESS_MIN (256 * MIB)
#define PERSISTENT_BYTES_MIN (12 * MIB)

static void add_word(struct buffer *filter, const char *word)
{
	buffer_printf(filter, "%s%s", filter->size ? "," : "", word);
}

/* The filter is applied before any module is loaded, and takes no commands. */
static size_t hook_built_in(struct function_list *list)
{
	size_t hooked = 0, in_modules = list->awaited.count, stops = 0;

	for (size_t i = 0; i < list->all.count; i++) {
		struct kernel_function *function = &list->all.items[i];

		function->hook = function->chosen && !function->module ? HOOK_TRACER : HOOK_NONE;
		hooked += function->hook == HOOK_TRACER;
		in_modules += function->chosen && function->module;
		stops += function->stops;
	}
	if (in_modules)
		trace_warn(list->trace, "the kernel cannot choose functions of modules at boot, so "
					"those are left out");
	if (stops)
		trace_warn(list->trace, "at boot, stop functions are traced but stop nothing");
	return hooked;
}

static void describe_by_globs(struct buffer *filter, struct function_list *list)
{
	/* What a glob would match in a module does not matter. */
	struct function_list built_in = *list;

	while (built_in.all.count && built_in.all.items[built_in.all.count - 1].module)
		built_in.all.count--;
	AUTO_VALUE(glob_cover_free)
	struct glob_cover cover =
		glob_cover_make(&built_in, HOOK_TRACER, (struct cover_limits){ SIZE_MAX, 1 });

	for (size_t i = 0; i < cover.globs.count; i++)
		add_word(filter, cover.globs.items[i]);
}

static void describe_by_names(struct buffer *filter, const struct function_list *list)
{
	for (size_t i = 0; i < list->all.count; i++)
		if (list->all.items[i].hook == HOOK_TRACER)
			add_word(filter, list->all.items[i].name);
}

int boot_add_trace_parameters(struct buffer *line, struct function_list *list,
			      uint64_t bytes_per_cpu, bool linear, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer filter = { 0 };
	uint64_t kb = (bytes_per_cpu + 1023) >> 10;
	unsigned room = arch_native()->command_line_size - OTHER_PARAMETERS_SIZE;

	if (!hook_built_in(list))
		return error_set(err,
				 "the function list has nothing that can be traced at boot (add "
				 "functions with -a, -e or -l before --boot)");
	describe_by_names(&filter, list);
	if (filter.size > room) {
		filter.size = 0;
		describe_by_globs(&filter, list);
		describe_by_names(&filter, list);
	}
	if (filter.size > room)
		return error_set(err,
				 "this list takes %s bytes, and the kernel's command line has room "
				 "for about %u",
				 count_text(filter.size).text, room);
	/* Unless the clock is named, the kernel may change it later, and empty the buffer. */
	buffer_printf(line,
		      "ftrace=function " FILTER "%s trace_buf_size=%" PRIu64
		      "K trace_clock=local%s " MARK "%" PRIu64,
		      buffer_string(&filter), kb, linear ? " trace_options=nooverwrite" : "", kb);
	return 0;
}

/* Lines of /proc/iomem are "START-END : WHAT", and indented where they are part of another. */
static uint64_t find_ram(uint64_t size)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	uint64_t start = 0, limit = 0;
	struct error ignored;

	textfile_read(AT_FDCWD, "/proc/iomem", &text, &ignored);
	for (char *rest = text.data, *line; (line = next_line(&rest));) {
		char *at;
		uint64_t low = strtoull(line, &at, 16), end = strtoull(at + !!*at, &at, 16) + 1;

		if (*line != ' ' && start + size <= limit)
			break;
		if (*line != ' ') {
			start = MAX((low + 16 * MIB - 1) & ~(16 * MIB - 1), PERSISTENT_ADDRESS_MIN);
			limit = strcmp(at, " : System RAM") ? 0 : end;
		} else if (!strstr(at, "Kernel ") && low < start + size && end > start) {
			/* The kernel itself moves at each boot, and keeps clear of reserved memory.
			 */
			start = (end + 16 * MIB - 1) & ~(16 * MIB - 1);
		}
	}
	return start + size <= limit ? start : 0;
}

int boot_add_memory_parameters(struct buffer *line, const char *name, uint64_t bytes_per_cpu,
			       struct error *err)
{
	AUTO_VALUE(close_fd) int root = tracefs_open(err);
	uint64_t size =
		MAX(bytes_per_cpu * (uint64_t)get_nprocs_conf() + MIB, PERSISTENT_BYTES_MIN);
	uint64_t address = find_ram(size), mib = (size + MIB - 1) / MIB;

	if (root < 0)
		return -1;
	if (!tracefs_mentions(AT_FDCWD, "/proc/kallsyms", " ring_buffer_last_boot_delta\n") &&
	    !tracefs_mentions(AT_FDCWD, "/proc/kallsyms", " __ring_buffer_alloc_range\n"))
		return error_set(err, "this kernel cannot keep a trace buffer across a reset; that "
				      "came with Linux 6.12");
	if (!arch_native()->has_memmap) {
		buffer_printf(line, "reserve_mem=%" PRIu64 "M:2M:%s trace_instance=%s@%s", mib,
			      name, name, name);
		return 0;
	}
	if (!address)
		return error_set(err, "/proc/iomem shows no %s of free memory to reserve",
				 size_text(size).text);
	buffer_printf(line,
		      "memmap=%" PRIu64 "M$%#" PRIx64 " trace_instance=%s@%#" PRIx64 ":%" PRIu64
		      "M",
		      mib, address, name, address, mib);
	return 0;
}

/* The kernel rounds the size up to whole pages. Once ktracer has freed it, both tests fail. */
bool boot_trace_is_ours(const struct instance *top)
{
	uint64_t asked_kb = tracefs_number(AT_FDCWD, "/proc/cmdline", MARK);

	return asked_kb && tracefs_mentions(top->folder, "current_tracer", "function\n") &&
	       tracefs_number(top->folder, "buffer_size_kb", "") - MAX(asked_kb, 7) <=
		       instance_page_size(top) >> 10;
}

void boot_choose_functions(struct function_list *list)
{
	AUTO_VALUE(buffer_free) struct buffer line = { 0 };
	struct error ignored;
	char *filter = textfile_read(AT_FDCWD, "/proc/cmdline", &line, &ignored) < 0
			       ? NULL
			       : strstr(line.data, FILTER);

	if (!filter)
		return;
	filter += strlen(FILTER);
	filter[strcspn(filter, " \n")] = '\0';
	for (const char *glob; (glob = strsep(&filter, ","));) {
		AUTO(free) char *pattern = memory_format("vmlinux:%s", glob);

		functions_choose(list, pattern, CHOICE_TRY, &ignored);
	}
}

/* The parameter is trace_instance=NAME[^FLAG...]@PLACE, with an address or a label as the place. */
bool boot_find_memory(const struct instance *instance, uint64_t *physical)
{
	AUTO_VALUE(buffer_free) struct buffer line = { 0 };
	AUTO(free) char *start = memory_format("trace_instance=%s", instance->name);
	struct error ignored;

	textfile_read(AT_FDCWD, "/proc/cmdline", &line, &ignored);
	for (char *rest = line.data, *word; (word = strsep(&rest, " \n"));) {
		const char *place = strchr(word, '@');

		word[strcspn(word, "^@")] = '\0';
		if (place && !strcmp(word, start)) {
			*physical = strtoull(place + 1, NULL, 0);
			return true;
		}
	}
	return false;
}

/*
 * last_boot_info has "text delta: N", the way from the old addresses to the new; or, since Linux
 * 6.15, the old address of the kernel's text, followed by "[kernel]".
 */
static bool find_move(const struct instance *instance, struct symbols *now, uint64_t *move)
{
	AUTO_VALUE(buffer_free) struct buffer info = { 0 };
	const struct symbol *text = symbols_find_name(now, "_text");
	struct error ignored;

	if (!text || textfile_read(instance->folder, "last_boot_info", &info, &ignored) < 0)
		return false;
	const char *delta = strstr(info.data, "text delta:");

	if (delta)
		*move = (uint64_t)strtoll(delta + strlen("text delta:"), NULL, 10);
	else
		*move = text->address - strtoull(info.data, NULL, 16);
	return delta || (strstr(info.data, "[kernel]") && *move != text->address);
}

struct symbols *boot_previous_symbols(const struct instance *instance, struct trace *trace)
{
	AUTO(symbols_destroy) struct symbols *now = symbols_create(trace);
	struct symbols *before = symbols_create(trace);
	uint64_t move;
	size_t count;

	symbols_load_running(now);
	if (!find_move(instance, now, &move)) {
		trace_warn(trace,
			   "the last boot's addresses are not known, so they are shown as numbers");
		return before;
	}
	const struct symbol *all = symbols_all(now, &count);

	for (size_t i = 0; i < count; i++)
		if (!all[i].module)
			symbols_add(before, &(struct symbol){ all[i].address - move, all[i].name,
							      NULL, all[i].kind });
	return before;
}

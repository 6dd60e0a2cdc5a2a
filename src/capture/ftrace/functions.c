/* Reads available_filter_functions, and finds each function's address. */
#include "capture/ftrace/functions.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/textfile.h"

#define LIST_FILE "available_filter_functions"
/* Stands for a weak function that was overridden. It has a line, but cannot be traced. */
#define INVALID_PREFIX "__ftrace_invalid_address"

bool name_fits(const char *name, const char *glob)
{
	for (; isalnum((unsigned char)*glob) || *glob == '_'; glob++, name++)
		if (*glob != *name)
			return false;
	return !fnmatch(glob, name, 0);
}

uint64_t name_hash(const char *name)
{
	return name ? XXH3_64bits(name, strlen(name)) : 0;
}

static int check_list(int root, struct error *err)
{
	AUTO_VALUE(close_fd) int fd = openat(root, LIST_FILE, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		return 0;
	if (errno == EACCES)
		return error_errno(err, "function tracing needs root");
	if (errno == ENOENT)
		return error_set(err, "the kernel refuses function tracing: it is built without "
				      "CONFIG_DYNAMIC_FTRACE (tracepoints still work, with -e)");
	if (errno == ENODEV)
		return error_set(err, "the kernel refuses function tracing: it has switched ftrace "
				      "off after a fault, until the next boot (see dmesg)");
	error_errno(err, "the kernel refuses function tracing");
	return error_append(err, " (it may be locked down; tracepoints still work, with -e)");
}

bool functions_switched_off(void)
{
	return tracefs_mentions(AT_FDCWD, "/proc/sys/kernel/ftrace_enabled", "0");
}

/*
 * While ftrace is switched off the kernel accepts every hook, and runs none. A kprobe that is
 * enabled then also breaks ftrace until the next boot.
 */
int functions_check(int root, struct error *err)
{
	if (check_list(root, err) < 0)
		return -1;
	if (functions_switched_off())
		return error_set(err, "the kernel refuses function tracing: it is switched off "
				      "(sysctl kernel.ftrace_enabled=1 switches it on)");
	return 0;
}

static void parse(struct function_list *list)
{
	AUTO_VALUE(map_free) struct map copies = { 0 };
	char *rest = list->text.data;
	uint32_t number = 0;

	for (char *line; (line = next_line(&rest));) {
		struct kernel_function function = { .name = strsep(&line, " "), .line = ++number };

		if (!strncmp(function.name, INVALID_PREFIX, strlen(INVALID_PREFIX)))
			continue;
		if (line && *line++ == '[')
			function.module = strsep(&line, "]");
		uint64_t *seen =
			map_at(&copies, name_hash(function.name), name_hash(function.module));

		function.copy = (uint32_t)(*seen)++;
		function.ambiguous = function.copy;
		*VECTOR_ADD(list->all) = function;
	}
}

struct function_list *functions_read(struct trace *trace, struct error *err)
{
	AUTO(functions_free) struct function_list *list = NEW(struct function_list);
	AUTO_VALUE(close_fd) int root = tracefs_open(err);

	list->trace = trace;
	if (root < 0 || check_list(root, err) < 0 ||
	    textfile_read(root, LIST_FILE, &list->text, err) < 0)
		return NULL;
	parse(list);
	return TAKE(list);
}

void functions_free(struct function_list *list)
{
	if (list->symbols)
		symbols_destroy(list->symbols);
	VECTOR_FREE(list->all);
	strings_free(&list->globs);
	strings_free(&list->awaited);
	buffer_free(&list->text);
	free(list);
}

/* For each listed name, the symbols that have it, by address. Links are an index plus 1. */
struct namesakes {
	const struct symbol *symbols;
	struct map first;
	uint32_t *next;
};

static void namesakes_free(struct namesakes *namesakes)
{
	map_free(&namesakes->first);
	free(namesakes->next);
}

static struct namesakes find_namesakes(const struct function_list *list)
{
	size_t count;
	struct namesakes found = { symbols_all(list->symbols, &count) };

	found.next = NEW_ARRAY(uint32_t, count);
	EACH_FUNCTION(function, list)
		map_at(&found.first, name_hash(function->name), 0);
	while (count--) {
		uint64_t *first = map_find(&found.first, name_hash(found.symbols[count].name), 0);

		if (first) {
			found.next[count] = (uint32_t)*first;
			*first = count + 1;
		}
	}
	return found;
}

/*
 * The list is in address order within a module, which tells the copies of a name apart. A kernel
 * before 5.19 also lists an overridden weak function under the name of the one before it. Such a
 * line finds no symbol left, and its code never runs.
 */
static void locate(struct kernel_function *function, struct namesakes *namesakes, uint64_t after)
{
	uint64_t first = *map_at(&namesakes->first, name_hash(function->name), 0);
	unsigned in_module = 0;

	function->ambiguous = function->copy || (first && namesakes->next[first - 1]);
	for (uint64_t link = first; link; link = namesakes->next[link - 1]) {
		const struct symbol *symbol = &namesakes->symbols[link - 1];

		if (!same_module(symbol->module, function->module))
			continue;
		if (!in_module++ || (function->address <= after && symbol->address > after))
			function->address = symbol->address;
	}
	if (in_module && function->copy >= in_module) {
		function->address = 0;
		function->hook = HOOK_NONE;
	}
}

struct symbols *functions_locate(struct function_list *list)
{
	uint64_t last = 0;

	if (list->symbols)
		return list->symbols;
	list->symbols = symbols_create(list->trace);
	symbols_load_running(list->symbols);
	AUTO_VALUE(namesakes_free) struct namesakes namesakes = find_namesakes(list);

	EACH_FUNCTION(function, list) {
		if (function > list->all.items &&
		    !same_module(function->module, function[-1].module))
			last = 0;
		locate(function, &namesakes, last);
		if (function->address)
			last = function->address;
	}
	return list->symbols;
}

size_t functions_chosen(const struct function_list *list)
{
	size_t count = 0;

	for (size_t i = 0; i < list->all.count; i++)
		count += list->all.items[i].chosen;
	return count;
}

void functions_take_awaited(struct function_list *list)
{
	AUTO_VALUE(strings_free) struct strings awaited = list->awaited;

	list->awaited = (struct strings){ 0 };
	for (size_t m = 0; m < awaited.count; m++) {
		bool loaded = false;

		for (size_t i = 0; i < list->all.count; i++)
			if (same_module(list->all.items[i].module, awaited.items[m]))
				list->all.items[i].chosen = loaded = true;
		if (!loaded)
			strings_add(&list->awaited, awaited.items[m]);
	}
}

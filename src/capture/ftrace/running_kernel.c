/* Feeds a decoder from tracefs, /proc and /sys. */
#include "capture/ftrace/running_kernel.h"

#include <unistd.h>

#include "base/textfile.h"
#include "capture/ftrace/kernel_types.h"
#include "capture/ftrace/module_symbols.h"
#include "capture/ftrace/modules.h"

static void load_symbols(void *kernel)
{
	running_kernel_load_symbols(kernel);
}

static void load_formats(void *kernel)
{
	running_kernel_add_formats(kernel, "*:*");
}

const struct btf *running_kernel_btf(void *owner, const char *module)
{
	struct running_kernel *kernel = owner;

	if (!kernel->tried_types)
		kernel->types = kernel_types_load();
	kernel->tried_types = true;
	return kernel_types_of(kernel->types, module);
}

struct running_kernel *running_kernel_open(const struct ftrace_context *given, struct error *err)
{
	int root = tracefs_open(err);

	if (root < 0)
		return NULL;
	struct running_kernel *kernel = NEW(struct running_kernel);
	struct ftrace_context context = *given;

	kernel->trace = given->trace;
	kernel->root = root;
	context.symbols = kernel->symbols = symbols_create(given->trace);
	context.abi.big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
	context.abi.long_size = sizeof(long);
	context.abi.arch = arch_native();
	context.load_symbols = load_symbols;
	context.load_formats = load_formats;
	context.module_btf = running_kernel_btf;
	context.owner = kernel;
	kernel->decoder = ftrace_decoder_create(&context);
	kernel->merge = ftrace_merge_create(kernel->decoder);
	return kernel;
}

void running_kernel_close(struct running_kernel *kernel)
{
	ftrace_merge_destroy(kernel->merge);
	ftrace_decoder_destroy(kernel->decoder);
	symbols_destroy(kernel->symbols);
	if (kernel->types)
		kernel_types_free(kernel->types);
	buffer_free(&kernel->modules);
	close(kernel->root);
	free(kernel);
}

struct strings running_kernel_events(const struct running_kernel *kernel, const char *pattern)
{
	AUTO(free) char *system_glob = memory_copy_text(pattern, strcspn(pattern, ":"));
	AUTO_VALUE(strings_free)
	struct strings systems = folders_matching(kernel->root, "events", system_glob);
	const char *name_glob = pattern + strlen(system_glob);
	struct strings events = { 0 };

	for (size_t i = 0; *name_glob && i < systems.count; i++) {
		AUTO(free) char *folder = memory_format("events/%s", systems.items[i]);
		AUTO_VALUE(strings_free)
		struct strings names = folders_matching(kernel->root, folder, name_glob + 1);

		for (size_t k = 0; k < names.count; k++)
			*VECTOR_ADD(events) =
				memory_format("%s/%s", systems.items[i], names.items[k]);
	}
	return events;
}

/* An event may go at any time, with its module or its probe, so a missing one is no error. */
void running_kernel_add_formats(struct running_kernel *kernel, const char *pattern)
{
	AUTO_VALUE(strings_free) struct strings events = running_kernel_events(kernel, pattern);
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	struct error err;

	for (size_t i = 0; i < events.count; i++) {
		AUTO(free) char *path = memory_format("events/%s/format", events.items[i]);
		const char *system = strsep(&(char *){ events.items[i] }, "/");

		if (textfile_read(kernel->root, path, &text, &err) == 0 &&
		    ftrace_decoder_parse_format(kernel->decoder, system, buffer_cursor(&text),
						&err) < 0)
			trace_warn(kernel->trace, "%s: %s", path, err.text);
	}
}

static void add_file(struct running_kernel *kernel, const char *path,
		     void (*add)(struct ftrace_decoder *decoder, struct cursor text))
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	struct error ignored;

	if (textfile_read(kernel->root, path, &text, &ignored) == 0)
		add(kernel->decoder, buffer_cursor(&text));
}

void running_kernel_add_strings(struct running_kernel *kernel)
{
	add_file(kernel, "printk_formats", ftrace_decoder_add_strings);
}

void running_kernel_add_tasks(struct running_kernel *kernel)
{
	add_file(kernel, "saved_cmdlines", ftrace_decoder_add_comms);
	add_file(kernel, "saved_tgids", ftrace_decoder_add_tgids);
}

void running_kernel_load_symbols(struct running_kernel *kernel)
{
	if (kernel->has_symbols)
		return;
	kernel->has_symbols = true;
	modules_layout(&kernel->modules);
	symbols_load_running(kernel->symbols);
}

void running_kernel_set_symbols(struct running_kernel *kernel, struct symbols *symbols)
{
	symbols_destroy(kernel->symbols);
	kernel->symbols = symbols;
	kernel->has_symbols = true;
	modules_layout(&kernel->modules);
	ftrace_decoder_set_symbols(kernel->decoder, symbols);
}

void running_kernel_follow_modules(struct running_kernel *kernel)
{
	AUTO_VALUE(buffer_free) struct buffer now = { 0 };
	size_t known;

	symbols_all(kernel->symbols, &known);
	if (!known)
		return;
	modules_layout(&now);
	if (!strcmp(now.data, kernel->modules.data))
		return;
	struct symbols *fresh = symbols_create(kernel->trace);

	symbols_load_running(fresh);
	module_symbols_merge(fresh, kernel->symbols);
	running_kernel_set_symbols(kernel, fresh);
	/* If it has changed again meanwhile, the next call must notice. */
	kernel->modules.size = 0;
	buffer_add_string(&kernel->modules, now.data);
	buffer_string(&kernel->modules);
}

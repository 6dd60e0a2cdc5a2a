/* Writes the definitions of kprobe and fprobe events. */
#include "capture/ftrace/probes.h"

#include <inttypes.h>
#include <stdio.h>

#include "arch/arch.h"
#include "base/textfile.h"
#include "ftrace/probe_events.h"

#define DEFINITIONS "dynamic_events"
#define FIELD_NAME_MAX 29 /* the kernel allows 32 bytes, and the prefix takes two */
#define FPROBE_OPEN_CALLS_MAX 4096

/*
 * An fprobe is in the kernel's code even while it is disabled, and deleting an event empties the
 * buffers. So the event of the globs gets one more probe, on a function that runs only at boot,
 * and lives on in that one when the others are deleted.
 */
#define ANCHOR_FUNCTION "run_init_process"

bool probes_have_kprobes(int root)
{
	return tracefs_has(root, "kprobe_events") && tracefs_has(root, DEFINITIONS);
}

bool probes_have_fprobes(int root)
{
	return tracefs_mentions(root, "README", "f[:[<group>/]");
}

static void add_argument(struct buffer *fetches, const struct argument *argument, unsigned number)
{
	const char *type = argument->kind == ARGUMENT_SIGNED     ? "s"
			   : argument->kind == ARGUMENT_UNSIGNED ? "u"
								 : "x";

	buffer_printf(fetches, " %c_%.*s=$arg%u:%s%u", argument->kind, FIELD_NAME_MAX,
		      argument->name, number, type, 8 * argument->size);
	if (argument->text == TEXT_DIRECT)
		buffer_printf(fetches, " %c_%u=+0($arg%u):string", PROBE_STRING, number, number);
	if (argument->text == TEXT_IN_MEMBER)
		buffer_printf(fetches, " %c_%u=+0(+%u($arg%u)):string", PROBE_STRING, number,
			      argument->text_offset, number);
}

static void add_entry_fetches(struct buffer *fetches, const struct probe_style *style,
			      const struct signature *signature)
{
	buffer_printf(fetches, " " PROBE_CALLER "=%s:symbol", arch_native()->return_address);
	if (!style->args)
		return;
	buffer_add_string(fetches, " " PROBE_STACK_POINTER "=$stack:x64");
	for (unsigned i = 0; i < signature->count; i++)
		add_argument(fetches, &signature->arguments[i], i + 1);
	for (unsigned i = 0; i < FUNC_GLOBALS; i++)
		if (style->globals[i])
			buffer_printf(fetches, " " PROBE_GLOBAL "%u=%s", i, style->globals[i]);
}

static void add_return_fetch(struct buffer *fetches, const struct argument *result)
{
	if (result->size)
		buffer_printf(fetches, " " PROBE_RESULT "=$retval:%c%u",
			      result->kind == ARGUMENT_SIGNED ? 's' : 'u', 8 * result->size);
}

/* The hash gives each definition a name of its own, and the same one the next time. */
static void name_event(char *path, const char *system, char role, const char *function,
		       const char *definition)
{
	uint32_t hash = (uint32_t)(name_hash(definition) ^ name_hash(system));

	snprintf(path, PROBE_PATH_MAX, "%s/%c_%s_%08" PRIx32, system, role,
		 probe_name_of_function(function).text, hash);
}

static bool is_defined(const struct probe_style *style, const char *event)
{
	AUTO(free) char *path = memory_format("events/%s", event);

	return tracefs_has(style->instance->root, path);
}

static int define(const struct probe_style *style, const char *kind, const char *event,
		  const char *place, const char *fetches, struct error *err)
{
	AUTO(free) char *line = memory_format("%s:%s %s%s\n", kind, event, place, fetches);

	return tracefs_add(style->instance->root, DEFINITIONS, line, err);
}

static void undefine(int root, const char *event, const char *place)
{
	AUTO(free) char *line = memory_format("-:%s %s\n", event, place);

	tracefs_try(root, DEFINITIONS, line);
}

/*
 * A return probe takes no plain address, and a name must be unique. So a function that shares its
 * name is given as an offset from a neighbour that does not.
 */
static char *place_of(const struct function_list *list, const struct kernel_function *function)
{
	const struct kernel_function *base = function;
	const char *module = function->module ? function->module : "";

	while (base->ambiguous && base > list->all.items &&
	       same_module(base[-1].module, base->module))
		base--;
	if (base == function || !base->address || base->address > function->address)
		return memory_format("%s%s%s", module, *module ? ":" : "", function->name);
	return memory_format("%s%s%s+%" PRIu64, module, *module ? ":" : "", base->name,
			     function->address - base->address);
}

static int add_kprobe(const struct probe_style *style, const char *kind, char role,
		      const char *function, const char *place, const char *fetches, char *event,
		      struct error *err)
{
	AUTO(free) char *definition = memory_format("%s%s", place, fetches);

	name_event(event, style->system, role, function, definition);
	return is_defined(style, event) ? 0 : define(style, kind, event, place, fetches, err);
}

/*
 * A return probe replaces the return address. Of two probes in one place the later runs first, so
 * the entry's is defined last, and still sees the caller.
 */
int probes_add_function(const struct probe_style *style, const struct function_list *list,
			const struct kernel_function *function, const struct signature *signature,
			struct probe_pair *pair, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer on_entry = { 0 }, on_return = { 0 };
	AUTO(free) char *place = place_of(list, function);
	AUTO(free) char *return_kind = memory_format("r%u", style->open_calls);

	*pair = (struct probe_pair){ 0 };
	if (function->copy && !function->address)
		return error_set(err, "it cannot be told from others of its name");
	add_entry_fetches(&on_entry, style, signature);
	add_return_fetch(&on_return, &signature->result);
	if (style->returns && !function->stops &&
	    add_kprobe(style, return_kind, PROBE_RETURN, function->name, place,
		       buffer_string(&on_return), pair->exit, err) < 0)
		return -1;
	return add_kprobe(style, "p", function->stops ? PROBE_STOP : PROBE_ENTRY, function->name,
			  place, buffer_string(&on_entry), pair->entry, err);
}

/* All functions of an fprobe share its pool of open calls. Newer kernels have none to size. */
static int add_glob_return(const struct probe_style *style, const char *event, const char *glob,
			   size_t functions, const char *fetches, struct error *err)
{
	AUTO(free) char *place = memory_format("%s%%return", glob);
	AUTO(free) char *sized = memory_format("f%u", FPROBE_OPEN_CALLS_MAX);

	if (functions < FPROBE_OPEN_CALLS_MAX &&
	    define(style, sized, event, place, fetches, err) == 0)
		return 0;
	return define(style, "f", event, place, fetches, err);
}

int probes_add_globs(const struct probe_style *style, const struct strings *globs, size_t functions,
		     struct probe_pair *pair, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer on_entry = { 0 }, on_return = { 0 };
	struct signature any = signature_unknown(FUNC_ARGS);

	*pair = (struct probe_pair){ 0 };
	add_entry_fetches(&on_entry, style, &any);
	add_return_fetch(&on_return, &any.result);
	name_event(pair->entry, style->system, PROBE_ENTRY, PROBE_GLOB, buffer_string(&on_entry));
	if (style->returns)
		name_event(pair->exit, style->system, PROBE_RETURN, PROBE_GLOB,
			   buffer_string(&on_return));
	if (style->keep_glob_event && !is_defined(style, pair->entry) &&
	    define(style, "f", pair->entry, ANCHOR_FUNCTION, on_entry.data, err) < 0)
		return -1;
	for (size_t i = 0; i < globs->count; i++) {
		if (style->returns &&
		    add_glob_return(style, pair->exit, globs->items[i], functions / globs->count,
				    on_return.data, err) < 0)
			return -1;
		if (define(style, "f", pair->entry, globs->items[i], on_entry.data, err) < 0)
			return -1;
	}
	return 0;
}

/* Each line is "KIND:SYSTEM/EVENT PLACE FETCHES...". */
static void undefine_each(int root, const char *system, bool globs_only)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	size_t length = strlen(system);
	struct error ignored;

	textfile_read(root, DEFINITIONS, &text, &ignored);
	for (char *rest = text.data, *line; (line = next_line(&rest));) {
		const char *kind = strsep(&line, ":"), *event = strsep(&line, " ");
		const char *place = strsep(&line, " ");

		if (!place || strncmp(event, system, length) != 0 || event[length] != '/')
			continue;
		if (!globs_only)
			undefine(root, event, "");
		else if (*kind == 'f' && strcmp(place, ANCHOR_FUNCTION) != 0)
			undefine(root, event, place);
	}
}

void probes_unhook_globs(int root, const char *system)
{
	undefine_each(root, system, true);
}

void probes_remove(int root, const char *system)
{
	AUTO(free) char *folder = memory_format("events/%s", system);

	if (*system && tracefs_has(root, folder))
		undefine_each(root, system, false);
}

/* Each line is "EVENT HITS MISSES", without the system; the hash makes the names unique. */
uint64_t probes_missed(int root, const char *system)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	struct error ignored;
	uint64_t missed = 0;

	textfile_read(root, "kprobe_profile", &text, &ignored);
	for (char *rest = text.data, *line; (line = next_line(&rest));) {
		const char *last_word = strrchr(line, ' ');
		uint64_t misses = last_word ? strtoull(last_word, NULL, 10) : 0;

		if (!misses)
			continue;
		line += strspn(line, " ");
		AUTO(free) char *path = memory_format("events/%s/%s", system, strsep(&line, " "));

		missed += tracefs_has(root, path) ? misses : 0;
	}
	return missed;
}

/*
 * The function tracer is the cheapest and takes any number of functions, but records entries
 * alone. Anything more takes probes: kprobes up to a limit, and beyond it fprobes on globs where
 * the kernel has them.
 */
#include "capture/ftrace/hooks.h"

#include <inttypes.h>

#include "base/textfile.h"
#include "base/units.h"
#include "capture/ftrace/glob_cover.h"
#include "capture/ftrace/kernel_types.h"
#include "capture/ftrace/probes.h"
#include "ftrace/probe_events.h"

#define FILTER_FILE "set_ftrace_filter"
/*
 * An empty filter means every function, and changing the tracer empties the buffers. A filter
 * that waits for a module which never comes is not empty, yet matches nothing.
 */
#define MATCH_NOTHING ":mod:ktrail_none\n"

#define GLOBS_MAX 32
#define GLOB_SMALLEST 16
#define UNWANTED_MAX 56   /* their addresses must fit in one page of filter */
#define HOOK_OFFSET_MAX 8 /* a function's hook may follow a landing-pad instruction */
#define OPEN_CALLS_MAX 4096
#define OPEN_CALLS_IN_ALL (256 << 10)
#define NAMES_IN_WARNING 4

struct installer {
	const struct instance *instance;
	struct function_list *list;
	const struct hook_request *request;
	struct probe_style style;
	struct kernel_types *types;
	struct signatures *signatures;
	struct words over_limit, refused;
};

static void installer_free(struct installer *installer)
{
	if (installer->signatures)
		signatures_destroy(installer->signatures);
	if (installer->types)
		kernel_types_free(installer->types);
	words_free(&installer->over_limit);
	words_free(&installer->refused);
}

static size_t count_hooks(const struct function_list *list, enum hook hook)
{
	size_t count = 0;

	EACH_FUNCTION(function, list)
		count += function->hook == hook;
	return count;
}

static bool wants_probes(const struct hook_request *request)
{
	return !request->tracer_only && (request->args || request->returns || request->stacks);
}

/* Entries without their returns would upset the call tree, so those are not traced at all. */
static void demote(struct installer *installer, struct kernel_function *function,
		   struct words *victims)
{
	bool dropped = installer->request->returns && !function->stops;

	function->hook = dropped ? HOOK_NONE : HOOK_TRACER;
	if (wants_probes(installer->request))
		*VECTOR_ADD(*victims) = function->name;
}

static struct signature signature_of(struct installer *installer,
				     const struct kernel_function *function)
{
	struct signature signature = signature_unknown(ARGUMENTS_IN_REGISTERS);

	/* BTF describes only one of the functions that share a name. */
	if (installer->signatures && !function->ambiguous)
		signatures_find(installer->signatures, function->module, function->name,
				&signature);
	return signature;
}

static int enable_on_globs(const struct installer *installer, const struct glob_cover *cover,
			   const char *event, const char *field, bool stack, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer filter = { 0 };

	if (installer->request->filter)
		buffer_printf(&filter, "(%s)", installer->request->filter);
	for (size_t i = 0; i < cover->unwanted.count; i++) {
		uint64_t address = cover->unwanted.items[i]->address;

		buffer_printf(&filter, "%s(%s<%#" PRIx64 "||%s>%#" PRIx64 ")",
			      filter.size ? "&&" : "", field, address, field,
			      address + HOOK_OFFSET_MAX);
	}
	/* A lasting event still has the filter of the list before. */
	if (instance_set_event(installer->instance, event, "filter", "0", err) < 0)
		return -1;
	return instance_enable(installer->instance, event, buffer_string(&filter), stack, err);
}

/* A glob fetches no strings, so a few functions that take some are better off with kprobes. */
static void exempt_string_takers(struct installer *installer, struct glob_cover *cover)
{
	size_t before = cover->unwanted.count;

	EACH_FUNCTION(function, installer->list) {
		if (function->hook != HOOK_GLOB || cover->unwanted.count > UNWANTED_MAX)
			continue;
		struct signature signature = signature_of(installer, function);

		if (signature_has_text(&signature))
			*VECTOR_ADD(cover->unwanted) = function;
	}
	size_t added = cover->unwanted.count - before;

	if (cover->unwanted.count > UNWANTED_MAX ||
	    count_hooks(installer->list, HOOK_KPROBE) + added > KPROBED_FUNCTIONS_MAX)
		cover->unwanted.count = before;
	for (size_t i = before; i < cover->unwanted.count; i++)
		cover->unwanted.items[i]->hook = HOOK_KPROBE;
}

static void rehook(struct function_list *list, enum hook from, enum hook to)
{
	EACH_FUNCTION(function, list)
		if (function->hook == from)
			function->hook = to;
}

static int hook_globs(struct installer *installer, struct error *err)
{
	struct function_list *list = installer->list;
	bool located = list->all.items[0].address;
	struct probe_pair pair;

	/* Functions that stop the tracing keep probes of their own, for the trigger. */
	EACH_FUNCTION(function, list)
		if (function->stops)
			function->hook = HOOK_TRACER;
	AUTO_VALUE(glob_cover_free)
	struct glob_cover cover = glob_cover_make(
		list, HOOK_KPROBE,
		(struct cover_limits){ GLOBS_MAX, GLOB_SMALLEST, located ? UNWANTED_MAX : 0 });

	rehook(list, HOOK_TRACER, HOOK_KPROBE);
	if (!cover.globs.count)
		return 0;
	if (located && installer->request->args)
		exempt_string_takers(installer, &cover);
	if (probes_add_globs(&installer->style, &cover.globs, count_hooks(list, HOOK_GLOB), &pair,
			     err) < 0 ||
	    (*pair.exit &&
	     enable_on_globs(installer, &cover, pair.exit, "__probe_func", false, err) < 0))
		return -1;
	return enable_on_globs(installer, &cover, pair.entry, "__probe_ip",
			       installer->request->stacks, err);
}

/* Stop functions come first, then those that the user named, then the rest by address. */
static void apply_limit(struct installer *installer, size_t room)
{
	bool over = count_hooks(installer->list, HOOK_KPROBE) > room;

	for (int rank = 2; rank >= 0; rank--) {
		EACH_FUNCTION(function, installer->list) {
			if (function->hook != HOOK_KPROBE ||
			    (function->stops ? 2 : function->named) != rank)
				continue;
			if (room && !(over && installer->request->lasting && !rank))
				room--;
			else
				demote(installer, function, &installer->over_limit);
		}
	}
}

static int hook_kprobe(struct installer *installer, struct kernel_function *function,
		       struct error *err)
{
	const struct hook_request *request = installer->request;
	const char *filter = request->filter ? request->filter : "";
	struct signature signature = signature_of(installer, function);
	struct probe_pair pair;

	if (probes_add_function(&installer->style, installer->list, function, &signature, &pair,
				err) < 0) {
		demote(installer, function, &installer->refused);
		return 0;
	}
	if (*pair.exit && instance_enable(installer->instance, pair.exit, filter, false, err) < 0)
		return -1;
	if (instance_enable(installer->instance, pair.entry, filter, request->stacks, err) < 0)
		return -1;
	if (!function->stops)
		return 0;
	/* Unlike the function tracer's traceoff, this one runs after the call is recorded. */
	return instance_add_trigger(installer->instance, pair.entry, "traceoff", filter, err);
}

static void prepare_probes(struct installer *installer)
{
	const struct hook_request *request = installer->request;

	functions_locate(installer->list);
	if (!request->args && !request->returns)
		return;
	installer->types = kernel_types_load();
	if (installer->types)
		installer->signatures = signatures_create(kernel_types_of, installer->types);
	else
		trace_warn(installer->list->trace,
			   "this kernel has no BTF, so arguments and results are "
			   "plain registers, without names");
}

static int hook_probes(struct installer *installer, struct error *err)
{
	struct function_list *list = installer->list;

	prepare_probes(installer);
	if (count_hooks(list, HOOK_KPROBE) > KPROBED_FUNCTIONS_MAX &&
	    probes_have_fprobes(installer->instance->root) && hook_globs(installer, err) < 0)
		return -1;
	apply_limit(installer, KPROBED_FUNCTIONS_MAX);
	installer->style.open_calls = (unsigned)MIN(
		OPEN_CALLS_MAX, OPEN_CALLS_IN_ALL / (count_hooks(list, HOOK_KPROBE) + 1));
	EACH_FUNCTION(function, list)
		if (function->hook == HOOK_KPROBE && hook_kprobe(installer, function, err) < 0)
			return error_wrap(err, "probing %s", function->name);
	return 0;
}

/* A probe fetches its fields with these after it has made its record, which must stay the last. */
static void spare_fetch_helpers(struct function_list *list)
{
	bool stops = false;

	EACH_FUNCTION(function, list)
		stops |= function->stops && function->hook == HOOK_KPROBE;
	EACH_FUNCTION(function, list)
		if (stops && function->hook == HOOK_TRACER && !function->named &&
		    !function->stops && name_fits(function->name, "*_nofault*"))
			function->hook = HOOK_NONE;
}

/* By line number: a name would cost a search of all functions, and take all its copies. */
static int hook_tracer(const struct installer *installer, struct error *err)
{
	const struct function_list *list = installer->list;
	size_t awaited = installer->request->returns ? 0 : list->awaited.count;
	AUTO_VALUE(buffer_free) struct buffer filter = { 0 };
	int folder = installer->instance->folder;

	if (installer->request->lasting || awaited)
		buffer_add_string(&filter, MATCH_NOTHING);
	for (size_t i = 0; i < awaited; i++)
		buffer_printf(&filter, ":mod:%s\n", list->awaited.items[i]);
	EACH_FUNCTION(function, list) {
		if (function->hook == HOOK_TRACER)
			buffer_printf(&filter, "%u\n", function->line);
		if (function->hook == HOOK_TRACER && function->stops && !function->copy)
			buffer_printf(&filter, "%s:traceoff\n", function->name);
	}
	if (!filter.size)
		return 0;
	if (tracefs_set(folder, FILTER_FILE, buffer_string(&filter), err) < 0)
		return -1;
	return tracefs_set(folder, "current_tracer", "function", err);
}

static void warn_of(const struct installer *installer, const struct words *victims, const char *why)
{
	const struct hook_request *request = installer->request;
	AUTO_VALUE(buffer_free) struct buffer names = { 0 };

	for (size_t i = 0; i < MIN(victims->count, NAMES_IN_WARNING); i++)
		buffer_printf(&names, "%s%s", i ? ", " : "", victims->items[i]);
	if (victims->count)
		trace_warn(installer->list->trace, "%s, so %s %s %s: %s%s", why,
			   count_text(victims->count).text,
			   victims->count == 1 ? "function is" : "functions are",
			   request->returns ? "left out"
			   : request->args  ? "traced without arguments"
					    : "traced without stacks",
			   buffer_string(&names), victims->count > NAMES_IN_WARNING ? ", ..." : "");
}

static void tell_what_is_missing(const struct installer *installer)
{
	const struct hook_request *request = installer->request;
	const struct function_list *list = installer->list;
	AUTO(free)
	char *limit = memory_format("at most %u functions can have probes of their own",
				    KPROBED_FUNCTIONS_MAX);
	AUTO_VALUE(buffer_free) struct buffer names = { 0 };

	warn_of(installer, &installer->over_limit, limit);
	warn_of(installer, &installer->refused, "the kernel refuses some probes");
	for (size_t i = 0; i < list->awaited.count; i++)
		buffer_printf(&names, "%s%s", i ? ", " : "", list->awaited.items[i]);
	if (names.size)
		trace_warn(list->trace, "not loaded, and %s: %s",
			   request->returns ? "so left out"
					    : "traced by entries alone once they are",
			   buffer_string(&names));
}

/* Each instance has a system of probes; the top-level buffer, which has no name, takes none. */
int hooks_install(const struct instance *instance, struct function_list *list,
		  const struct hook_request *request, struct error *err)
{
	AUTO_VALUE(installer_free)
	struct installer installer = {
		.instance = instance,
		.list = list,
		.request = request,
		.style = { .instance = instance,
			   .system = instance->name,
			   .args = request->args,
			   .returns = request->returns,
			   .keep_glob_event = request->lasting },
	};
	bool can_probe = !request->tracer_only && probes_have_kprobes(instance->root);

	if (functions_check(instance->root, err) < 0)
		return -1;
	if (wants_probes(request) && !can_probe && request->returns)
		return error_set(err, "returns need a kernel with CONFIG_KPROBE_EVENTS");
	if (wants_probes(request) && !can_probe)
		trace_warn(list->trace, "this kernel has no kprobe events, so functions are traced "
					"without arguments or stacks");
	memcpy(installer.style.globals, request->globals, sizeof(request->globals));
	EACH_FUNCTION(function, list) {
		bool probed = can_probe && (wants_probes(request) || function->stops);

		function->hook = !function->chosen ? HOOK_NONE : probed ? HOOK_KPROBE : HOOK_TRACER;
	}
	if (count_hooks(list, HOOK_KPROBE) && hook_probes(&installer, err) < 0)
		return -1;
	spare_fetch_helpers(list);
	if (hook_tracer(&installer, err) < 0)
		return -1;
	tell_what_is_missing(&installer);
	return 0;
}

static int lift_tracer(const struct instance *instance, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer left = { 0 };

	/* Any one function first: the search that follows is slow while all of it is traced. */
	if (tracefs_set(instance->folder, FILTER_FILE, "1\n", err) < 0 ||
	    tracefs_set(instance->folder, FILTER_FILE, MATCH_NOTHING, err) < 0 ||
	    textfile_read(instance->folder, FILTER_FILE, &left, err) < 0)
		return -1;
	for (char *rest = left.data, *line; (line = next_line(&rest));) {
		if (!strstr(line, ":traceoff"))
			continue;
		AUTO(free) char *command = memory_format("!%s:traceoff\n", strsep(&line, " :"));

		tracefs_try(instance->folder, FILTER_FILE, command);
	}
	return 0;
}

int hooks_lift(const struct instance *instance, struct error *err)
{
	AUTO(free) char *system = memory_format("events/%s", instance->name);

	if (lift_tracer(instance, err) < 0)
		return -1;
	if (!*instance->name || !tracefs_has(instance->folder, system))
		return 0;
	AUTO_VALUE(strings_free)
	struct strings stops =
		folders_matching(instance->folder, system, (char[]){ PROBE_STOP, '*', 0 });

	/* A trigger keeps its event's probe armed. */
	for (size_t i = 0; i < stops.count; i++) {
		AUTO(free) char *trigger = memory_format("%s/%s/trigger", system, stops.items[i]);

		tracefs_try(instance->folder, trigger, "!traceoff");
	}
	if (instance_set_event(instance, instance->name, "enable", "0", err) < 0)
		return -1;
	probes_unhook_globs(instance->root, instance->name);
	return 0;
}

/* The steps between ktracer's states. */
#include "capture/ktracer/session.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/units.h"
#include "capture/ftrace/hooks.h"
#include "capture/ftrace/probes.h"
#include "capture/ftrace/task_scope.h"
#include "capture/ktracer/boot.h"
#include "ftrace/probe_events.h"

#define INSTANCE_NAME PROBE_SYSTEM_KTRACER
/* The kernel notes each thread's process only while some event is enabled. This one never fires. */
#define SILENT_EVENT "task/task_rename"
#define SILENT_FILTER "common_pid<0"
/* Probes on most of the kernel can leave a slow machine no time between its timer ticks. */
#define CHEAP_ARGUMENTS_MAX 10000
#define TOP_LEVEL_USUAL_KB "1408"

static bool is_top_level(const struct instance *instance)
{
	return instance && !*instance->name;
}

struct instance *ktracer_instance(struct error *err)
{
	struct instance *instance = instance_open("", err);

	if (!instance)
		return NULL;
	if (!boot_trace_is_ours(instance)) {
		instance_close(instance);
		instance = instance_open(INSTANCE_NAME, err);
	}
	if (instance)
		instance->traces_functions = true;
	return instance;
}

bool ktracer_holds_last_boot(const struct instance *instance)
{
	return instance_is_persistent(instance) &&
	       tracefs_mentions(instance->folder, "current_tracer", "nop") &&
	       !tracefs_mentions(instance->folder, "set_event", ":");
}

/* The kernel has the last word: anyone may have removed the instance, or made it at boot. */
static void reconcile(struct ktracer *session, bool saved)
{
	struct ktracer_settings *settings = &session->settings;
	const struct instance *instance = session->instance;

	if (!instance) {
		settings->records = 0;
		settings->installed = false;
	} else if (!saved) {
		settings->records = (tracefs_number(instance->folder, "buffer_size_kb", "") << 10) /
				    KTRACER_RECORD_BYTES;
		settings->installed =
			tracefs_mentions(instance->folder, "current_tracer", "function");
		settings->linear = !tracefs_number(instance->folder, "options/overwrite", "");
	}
}

struct ktracer *ktracer_open(struct trace *trace, struct error *err)
{
	AUTO(ktracer_close) struct ktracer *session = NEW(struct ktracer);

	session->trace = trace;
	session->lock = tracefs_open(err);
	if (session->lock < 0)
		return NULL;
	while (flock(session->lock, LOCK_EX) < 0 && errno == EINTR)
		continue;
	session->instance = ktracer_instance(err);
	if (!session->instance && err->code != ENOENT)
		return NULL;
	reconcile(session, state_load_settings(&session->settings));
	return TAKE(session);
}

int ktracer_save(struct ktracer *session, struct error *err)
{
	if (session->list_changed && state_save_functions(session->list, err) < 0)
		return -1;
	if (session->changed && state_save_settings(&session->settings, err) < 0)
		return -1;
	session->list_changed = session->changed = false;
	return 0;
}

void ktracer_close(struct ktracer *session)
{
	if (session->list)
		functions_free(session->list);
	if (session->instance)
		instance_close(session->instance);
	close_fd(&session->lock);
	free(session);
}

bool ktracer_is_on(const struct ktracer *session)
{
	return session->settings.installed && instance_is_on(session->instance) &&
	       !functions_switched_off();
}

struct function_list *ktracer_functions(struct ktracer *session, struct error *err)
{
	if (session->list)
		return session->list;
	session->list = functions_read(session->trace, err);
	if (session->list && !state_load_functions(session->list) &&
	    is_top_level(session->instance))
		boot_choose_functions(session->list);
	return session->list;
}

struct function_list *ktracer_edit(struct ktracer *session, struct error *err)
{
	if (!ktracer_functions(session, err) || ktracer_halt(session, err) < 0)
		return NULL;
	session->list_changed = true;
	return session->list;
}

static void drop_list(struct ktracer *session)
{
	if (session->list)
		functions_free(TAKE(session->list));
	session->list_changed = false;
}

int ktracer_empty_list(struct ktracer *session, struct error *err)
{
	if (ktracer_halt(session, err) < 0)
		return -1;
	drop_list(session);
	state_forget_functions();
	return 0;
}

/* Symbols have no sizes, but none is larger than the way to the next. */
static int describe_variable(struct symbols *symbols, const char *variable, char *fetch,
			     struct error *err)
{
	AUTO(free) char *name = memory_copy_text(variable, strcspn(variable, ":"));
	const char *given_size = variable + strlen(name);
	const struct symbol *symbol = symbols_find_name(symbols, name);
	size_t count;
	const struct symbol *end = symbols_all(symbols, &count) + count;
	uint64_t size = sizeof(uint64_t);

	if (!symbol)
		return error_set(err, "the kernel has no variable '%s' with a known address%s",
				 name,
				 symbols_find_name(symbols, "jiffies")
					 ? ""
					 : " (it names variables only with CONFIG_KALLSYMS_ALL)");
	for (const struct symbol *next = symbol;
	     next < end && next->address < symbol->address + size; next++)
		while (next->address > symbol->address && next->address < symbol->address + size)
			size /= 2;
	if (*given_size &&
	    (!parse_uint(given_size + 1, &size) || !size || size > 8 || size & (size - 1)))
		return error_usage(err, "%s: a variable has 1, 2, 4 or 8 bytes", variable);
	snprintf(fetch, GLOBAL_FETCH_MAX, "@%s:x%" PRIu64, name, 8 * size);
	return 0;
}

int ktracer_add_global(struct ktracer *session, const char *variable, struct error *err)
{
	struct ktracer_settings *settings = &session->settings;

	if (ktracer_halt(session, err) < 0)
		return -1;
	session->changed = true;
	if (!variable) {
		memset(settings->globals, 0, sizeof(settings->globals));
		return 0;
	}
	if (!ktracer_functions(session, err))
		return -1;
	for (size_t i = 0; i < FUNC_GLOBALS; i++)
		if (!*settings->globals[i])
			return describe_variable(functions_locate(session->list), variable,
						 settings->globals[i], err);
	return error_set(err, "all %d globals are taken (--global none frees them)", FUNC_GLOBALS);
}

int ktracer_set_args(struct ktracer *session, bool args, struct error *err)
{
	session->settings.args = args ? ARGS_ALWAYS : ARGS_NEVER;
	session->changed = true;
	return ktracer_halt(session, err);
}

/* Translating pids empties a buffer, so a container uses another instance for that. */
static int apply_pid(const struct ktracer *session, struct error *err)
{
	AUTO_VALUE(task_scope_free) struct task_scope scope = { 0 };
	AUTO(instance_close) struct instance *scratch = NULL;

	if (session->settings.pid && task_scope_add(&scope, (pid_t)session->settings.pid, err) < 0)
		return error_append(err, " (-p 0 traces all again)");
	if (scope.threads.count && pids_need_translation() &&
	    !(scratch = instance_create_private(err)))
		return -1;
	if (task_scope_translate(&scope, scratch, err) < 0)
		return -1;
	return task_scope_apply(&scope, session->instance, SCOPE_THESE, err);
}

int ktracer_set_pid(struct ktracer *session, uint64_t pid, struct error *err)
{
	AUTO_VALUE(task_scope_free) struct task_scope scope = { 0 };

	if (pid && task_scope_add(&scope, (pid_t)pid, err) < 0)
		return -1;
	session->settings.pid = pid;
	session->changed = true;
	return ktracer_is_on(session) ? apply_pid(session, err) : 0;
}

static int apply_mode(const struct ktracer *session, struct error *err)
{
	return tracefs_set(session->instance->folder, "options/overwrite",
			   session->settings.linear ? "0" : "1", err);
}

int ktracer_set_linear(struct ktracer *session, bool linear, struct error *err)
{
	session->settings.linear = linear;
	session->changed = true;
	return session->instance ? apply_mode(session, err) : 0;
}

/* Its buffers stay at their least until they are allocated. */
static int need_instance(struct ktracer *session, struct error *err)
{
	if (session->instance)
		return 0;
	if (functions_check(session->lock, err) < 0)
		return -1;
	instance_sweep();
	state_forget_modules();
	session->instance = instance_create(INSTANCE_NAME, err);
	if (!session->instance)
		return -1;
	session->instance->traces_functions = true;
	session->changed = true;
	return instance_resize(session->instance, 0, err);
}

/* Leaves a buffer that cannot be removed as the kernel would have made it. */
static int reset_in_place(const struct instance *instance, struct error *err)
{
	if (hooks_lift(instance, err) < 0 ||
	    tracefs_set(instance->folder, "current_tracer", "nop", err) < 0 ||
	    tracefs_set(instance->folder, "set_ftrace_filter", "", err) < 0 ||
	    tracefs_set(instance->folder, "options/overwrite", "1", err) < 0 ||
	    tracefs_set(instance->folder, "trace", "", err) < 0 ||
	    task_scope_apply(&(struct task_scope){ 0 }, instance, SCOPE_THESE, err) < 0)
		return -1;
	if (!is_top_level(instance))
		return instance_set_event(instance, SILENT_EVENT, "enable", "0", err);
	if (tracefs_set(instance->folder, "buffer_size_kb", TOP_LEVEL_USUAL_KB, err) < 0)
		return -1;
	return instance_switch(instance, true, err);
}

static int release_instance(struct ktracer *session, struct error *err)
{
	const struct instance *instance = session->instance;

	if (!instance)
		return 0;
	if (instance_switch(instance, false, err) < 0 ||
	    (is_top_level(instance) || instance_is_persistent(instance)
		     ? reset_in_place
		     : instance_remove)(instance, err) < 0)
		return err->code == EBUSY ? error_append(err, " (a program is reading it)") : -1;
	instance_close(TAKE(session->instance));
	session->settings.installed = false;
	return 0;
}

/* The boot path's list moves to an instance of ktracer's own, which can have probes. */
static int leave_top_level(struct ktracer *session, struct error *err)
{
	if (!ktracer_edit(session, err) || release_instance(session, err) < 0)
		return -1;
	session->instance = ktracer_instance(err);
	return 0;
}

int ktracer_allocate(struct ktracer *session, uint64_t records, struct error *err)
{
	uint64_t bytes = MIN(records, UINT64_MAX / KTRACER_RECORD_BYTES) * KTRACER_RECORD_BYTES;

	if (instance_check_size(bytes, err) < 0 ||
	    (is_top_level(session->instance) && leave_top_level(session, err) < 0) ||
	    need_instance(session, err) < 0 || instance_switch(session->instance, false, err) < 0)
		return -1;
	if (instance_is_persistent(session->instance))
		records = (tracefs_number(session->instance->folder, "buffer_size_kb", "") << 10) /
			  KTRACER_RECORD_BYTES;
	else if (instance_resize(session->instance, bytes, err) < 0)
		return -1;
	session->settings.records = records;
	session->changed = true;
	return tracefs_set(session->instance->folder, "trace", "", err);
}

int ktracer_zero(struct ktracer *session, struct error *err)
{
	if (!session->instance)
		return 0;
	if (ktracer_halt(session, err) < 0)
		return -1;
	/* No record needs the probes of earlier lists, or the modules of earlier times, any more.
	 */
	probes_remove(session->instance->root, session->instance->name);
	state_forget_modules();
	return tracefs_set(session->instance->folder, "trace", "", err);
}

/* The top level's events and options belong to everyone, so it goes without. */
static int note_processes(const struct instance *instance, struct error *err)
{
	if (is_top_level(instance))
		return 0;
	if (tracefs_set(instance->folder, "options/record-tgid", "1", err) < 0)
		return -1;
	return instance_enable(instance, SILENT_EVENT, SILENT_FILTER, false, err);
}

static bool takes_arguments(const struct ktracer *session)
{
	if (session->settings.args != ARGS_IF_CHEAP)
		return session->settings.args == ARGS_ALWAYS;
	if (functions_chosen(session->list) <= CHEAP_ARGUMENTS_MAX)
		return true;
	trace_warn(session->trace, "a list of over %s functions is traced without arguments%s",
		   count_text(CHEAP_ARGUMENTS_MAX).text,
		   probes_have_fprobes(session->lock)
			   ? " (--args records them, at several times the cost)"
			   : "");
	return false;
}

int ktracer_install(struct ktracer *session, struct error *err)
{
	struct ktracer_settings *settings = &session->settings;

	if (settings->installed)
		return 0;
	if (!ktracer_functions(session, err) || need_instance(session, err) < 0)
		return -1;
	const struct instance *instance = session->instance;
	struct hook_request request = {
		.args = takes_arguments(session),
		.lasting = true,
		.tracer_only = is_top_level(instance) || instance_is_persistent(instance),
	};

	for (size_t i = 0; i < FUNC_GLOBALS; i++)
		request.globals[i] = *settings->globals[i] ? settings->globals[i] : NULL;
	if (!functions_chosen(session->list) && !session->list->awaited.count)
		trace_warn(session->trace, "the function list is empty, so nothing is traced");
	/*
	 * A buffer that survives a reset keeps the clock that it boots with. A newer kernel
	 * restores any other at the next boot, and in doing so empties the first CPU's records.
	 */
	if (instance_switch(instance, false, err) < 0 ||
	    (ktracer_holds_last_boot(instance) &&
	     tracefs_set(instance->folder, "trace", "", err) < 0))
		return -1;
	/* Saved first, so that the next call lifts the hooks even if this one is killed. */
	settings->installed = session->changed = true;
	if (ktracer_save(session, err) == 0 && state_save_modules(session->list, err) == 0 &&
	    note_processes(instance, err) == 0 &&
	    hooks_install(instance, session->list, &request, err) == 0)
		return 0;
	ktracer_halt(session, &(struct error){ 0 });
	return -1;
}

int ktracer_begin(struct ktracer *session, struct error *err)
{
	if (functions_check(session->lock, err) < 0 ||
	    (!session->settings.records &&
	     ktracer_allocate(session, KTRACER_RECORDS_DEFAULT, err) < 0) ||
	    apply_mode(session, err) < 0 || apply_pid(session, err) < 0 ||
	    ktracer_install(session, err) < 0 || ktracer_save(session, err) < 0)
		return -1;
	return instance_resume(session->instance, err);
}

int ktracer_halt(struct ktracer *session, struct error *err)
{
	if (!session->settings.installed)
		return 0;
	if (instance_switch(session->instance, false, err) < 0 ||
	    hooks_lift(session->instance, err) < 0)
		return -1;
	session->settings.installed = false;
	session->changed = true;
	return 0;
}

int ktracer_free(struct ktracer *session, struct error *err)
{
	bool top_level = is_top_level(session->instance);

	if (release_instance(session, err) < 0)
		return -1;
	probes_remove(session->lock, INSTANCE_NAME);
	drop_list(session);
	state_forget_all();
	session->settings = (struct ktracer_settings){ 0 };
	session->changed = false;
	/* One that is kept across resets is still there, and may have been behind the top level. */
	session->instance = ktracer_instance(err);
	if (top_level && session->instance)
		return ktracer_free(session, err);
	return 0;
}

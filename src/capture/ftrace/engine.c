/*
 * The ftrace engine: kernel functions and tracepoints from a private instance. Where BPF cannot
 * run, it also makes the built-in events from tracepoints.
 */
#include <unistd.h>

#include "base/units.h"
#include "capture/ftrace/buffers.h"
#include "capture/ftrace/examine.h"
#include "capture/ftrace/function_patterns.h"
#include "capture/ftrace/hooks.h"
#include "capture/ftrace/own_io.h"
#include "capture/ftrace/pipes.h"
#include "capture/ftrace/probes.h"
#include "capture/ftrace/running_kernel.h"
#include "capture/ftrace/task_scope.h"
#include "capture/ftrace/tracepoints.h"
#include "capture/process_facts.h"
#include "ftrace/builtins.h"

#define MODULE_CHECK_NS (5 * NS_PER_MS)
#define MISS_CHECK_NS (200 * NS_PER_MS)

/* The block layer works for a process in other tasks too, so its events skip the pid filter. */
enum {
	SCOPED,
	BLOCK_LAYER,
	INSTANCES
};

struct ftrace_engine {
	struct engine engine;
	struct engine_context *context;
	struct running_kernel *kernel; /* NULL until it is needed */
	struct instance *instances[INSTANCES];
	struct pipes *pipes[INSTANCES];
	struct task_scope scope;
	struct buffer own_filter; /* passes all but the recorder's own work, or is empty */
	struct own_io own_io;
	bool swept, snapshots_due, has_kprobes;
	int64_t next_module_check, last_miss_check;
	uint64_t misses_told;
};

static const struct engine_ops ftrace_ops;

static struct ftrace_engine *engine_of(struct engine *engine)
{
	return CONTAINER_OF(engine, struct ftrace_engine, engine);
}

static uint64_t ftrace_events(void)
{
	uint64_t events = builtin_events(TAKEN_ALWAYS) | FUNC_EVENTS;
	size_t count;
	const struct ftrace_origin *origins = ftrace_origins(&count);

	for (size_t i = 0; i < count; i++)
		events |= BIT(origins[i].type);
	return events;
}

static struct engine *ftrace_open(struct engine_context *context)
{
	struct ftrace_engine *self = NEW(struct ftrace_engine);

	self->engine = (struct engine){ &ftrace_ops, -1 };
	self->context = context;
	return &self->engine;
}

static int need_kernel(struct ftrace_engine *self, struct error *err)
{
	const struct engine_context *context = self->context;
	struct ftrace_context given = { context->trace, context->tasks,
					.tasks_known = !context->first };

	if (!self->kernel)
		self->kernel = running_kernel_open(&given, err);
	return self->kernel ? 0 : -1;
}

static int ftrace_declare(struct engine *engine, const char *pattern, struct error *err)
{
	struct ftrace_engine *self = engine_of(engine);

	if (need_kernel(self, err) < 0)
		return error_wrap(err, "tracepoints");
	running_kernel_add_formats(self->kernel, pattern);
	return ftrace_decoder_declare(self->kernel->decoder, pattern, err);
}

static bool ftrace_needed(struct engine *engine)
{
	const struct engine_context *context = engine_of(engine)->context;
	AUTO_VALUE(tracepoints_free) struct tracepoints wanted = tracepoints_wanted(context);

	return wanted.all.count || context->plan->functions;
}

static struct function_list *choose_functions(const struct engine_context *context,
					      struct error *err)
{
	const struct capture_request *request = context->plan->request;
	AUTO(functions_free) struct function_list *list = functions_read(context->trace, err);

	if (!list || functions_choose_words(list, &request->functions, err) < 0)
		return NULL;
	if (request->functions.count && !functions_chosen(list) && !list->awaited.count) {
		error_usage(err, "-f leaves no function to trace");
		return NULL;
	}
	for (size_t i = 0; i < request->stop_at.count; i++)
		if (functions_choose(list, request->stop_at.items[i], CHOICE_STOP, err) < 0)
			return NULL;
	return TAKE(list);
}

/* A tracepoint that the user named keeps the pid filter, unless a device narrows it instead. */
static bool needs_block_instance(const struct ftrace_engine *self, const struct tracepoints *wanted)
{
	const struct capture_plan *plan = self->context->plan;

	for (size_t i = 0; plan->scope == SCOPE_TASKS && i < wanted->all.count; i++)
		if (wanted->all.items[i].block &&
		    (!wanted->all.items[i].named || plan->devices.count))
			return true;
	return false;
}

static int make_instances(struct ftrace_engine *self, bool block_layer, struct error *err)
{
	const struct engine_context *context = self->context;
	uint64_t per_cpu = context->buffer_bytes / (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);

	if (instance_check_size(per_cpu, err) < 0)
		return error_append(err, " (try a smaller --buffer)");
	for (size_t i = 0; i <= block_layer; i++) {
		self->instances[i] = instance_create_private(err);
		if (!self->instances[i] ||
		    instance_resize(self->instances[i], per_cpu / (1 + block_layer), err) < 0)
			return -1;
	}
	self->instances[SCOPED]->traces_functions = context->plan->functions;
	return 0;
}

/* A process may have ended since its cgroup listed it. */
static void add_process_of_cgroup(void *scope, int pid)
{
	struct error ignored;

	if (pid != getpid())
		task_scope_add(scope, pid, &ignored);
}

static int find_processes_of_cgroups(struct ftrace_engine *self, struct error *err)
{
	const struct capture_plan *plan = self->context->plan;

	for (size_t i = 0; i < plan->cgroups.count; i++)
		cgroup_each_process(&plan->cgroups.items[i], add_process_of_cgroup, &self->scope);
	if (!self->scope.threads.count)
		return error_set(err, "--cgroup: the group is empty, and ftrace cannot wait for "
				      "tasks to move in");
	trace_warn(plan->trace, "ftrace follows the cgroup's present tasks and their children, but "
				"not tasks that move in or out");
	return 0;
}

static int confine_to_processes(struct ftrace_engine *self, struct error *err)
{
	const struct capture_plan *plan = self->context->plan;

	if (plan->cgroups.count && find_processes_of_cgroups(self, err) < 0)
		return -1;
	for (size_t i = 0; i < plan->targets.count && !plan->cgroups.count; i++)
		if (task_scope_add(&self->scope, plan->targets.items[i].pid, err) < 0)
			return -1;
	if (plan->request->pids.count && plan->descendants)
		task_scope_add_descendants(&self->scope);
	if (task_scope_translate(&self->scope, self->instances[SCOPED], err) < 0)
		return -1;
	for (size_t i = 0; i < self->scope.threads.count; i++)
		own_io_add_task(&self->own_io, self->scope.threads.items[i].kernel_tid);
	return task_scope_apply(&self->scope, self->instances[SCOPED],
				plan->descendants ? SCOPE_AND_CHILDREN : SCOPE_THESE, err);
}

/* Each record would make work for the recorder, and so more records. Interrupts still count. */
static int leave_recorder_out(struct ftrace_engine *self, struct error *err)
{
	AUTO_VALUE(task_scope_free) struct task_scope own = { 0 };
	const struct instance *instance = self->instances[SCOPED];

	if (task_scope_add(&own, getpid(), err) < 0 ||
	    task_scope_translate(&own, instance, err) < 0)
		return -1;
	buffer_printf(&self->own_filter, "(common_flags&%d)||(", FUNC_IN_HARDIRQ | FUNC_IN_SOFTIRQ);
	for (size_t i = 0; i < own.threads.count; i++)
		buffer_printf(&self->own_filter, "%scommon_pid!=%d", i ? "&&" : "",
			      own.threads.items[i].kernel_tid);
	buffer_add_char(&self->own_filter, ')');
	buffer_string(&self->own_filter);
	if (instance->traces_functions &&
	    task_scope_apply(&own, instance, SCOPE_NO_FUNCTIONS, err) < 0)
		return -1;
	if (self->context->first)
		task_scope_add_all(&self->scope);
	return task_scope_translate(&self->scope, instance, err);
}

static int enable_tracepoints(struct ftrace_engine *self, const struct tracepoints *wanted,
			      struct error *err)
{
	struct tracepoint_scope scope = { self->context->plan, self->own_filter.data };
	size_t named = 0, enabled = 0;

	for (size_t i = 0; i < wanted->all.count; i++) {
		const struct tracepoint *tracepoint = &wanted->all.items[i];
		bool wide = tracepoint->block && self->instances[BLOCK_LAYER];
		int result = tracepoint_enable(tracepoint, self->instances[wide], &scope, err);

		if (result < 0 && !tracepoint->named)
			return -1;
		if (result < 0)
			trace_warn(self->context->trace, "%s", err->text);
		named += tracepoint->named;
		enabled += tracepoint->named && result > 0;
		if (!tracepoint->named) {
			AUTO(free) char *name = memory_copy_string(tracepoint->path);

			*strchr(name, '/') = ':';
			running_kernel_add_formats(self->kernel, name);
		}
		if (tracepoint->stack)
			running_kernel_load_symbols(self->kernel);
	}
	if (named && !enabled && scope.plan->scope == SCOPE_DEVICES)
		return error_usage(err,
				   "these tracepoints have no device: trace them with -a, -p or "
				   "-- COMMAND");
	return named && !enabled ? error_set(err, "none of these tracepoints can be enabled") : 0;
}

static int hook_functions(struct ftrace_engine *self, struct function_list *list, struct error *err)
{
	const struct capture_request *request = self->context->plan->request;
	const struct instance *instance = self->instances[SCOPED];
	struct hook_request hooks = {
		.args = request->function_args,
		.returns = request->function_returns,
		.stacks = self->context->plan->stacks & EVENT_BIT(FUNC_ENTRY),
		.filter = self->own_filter.data,
	};
	AUTO(free) char *probes = memory_format("%s:*", instance->name);

	if (hooks_install(instance, list, &hooks, err) < 0)
		return -1;
	for (size_t i = 0; i < list->all.count; i++)
		self->has_kprobes |= list->all.items[i].hook == HOOK_KPROBE;
	running_kernel_add_formats(self->kernel, probes);
	/* Now, while every module that has a traced function is still there. */
	if (list->symbols)
		running_kernel_set_symbols(self->kernel, TAKE(list->symbols));
	running_kernel_load_symbols(self->kernel);
	return 0;
}

static int switch_on(struct ftrace_engine *self, struct error *err)
{
	running_kernel_add_formats(self->kernel, "ftrace:*");
	running_kernel_add_strings(self->kernel);
	if (self->has_kprobes)
		self->misses_told =
			probes_missed(self->kernel->root, self->instances[SCOPED]->name);
	self->last_miss_check = monotonic_ns();
	for (size_t i = 0; i < INSTANCES && self->instances[i]; i++) {
		self->pipes[i] = pipes_open(self->instances[i], self->kernel->merge, err);
		if (!self->pipes[i] || instance_switch(self->instances[i], true, err) < 0)
			return -1;
	}
	return 0;
}

static int ftrace_start(struct engine *engine, struct error *err)
{
	struct ftrace_engine *self = engine_of(engine);
	const struct engine_context *context = self->context;
	const struct capture_plan *plan = context->plan;
	AUTO_VALUE(tracepoints_free) struct tracepoints wanted = tracepoints_wanted(context);
	AUTO(functions_free) struct function_list *functions = NULL;

	instance_sweep();
	self->swept = true;
	if (need_kernel(self, err) < 0 ||
	    (plan->functions && !(functions = choose_functions(context, err))) ||
	    make_instances(self, needs_block_instance(self, &wanted), err) < 0 ||
	    (plan->scope == SCOPE_TASKS ? confine_to_processes : leave_recorder_out)(self, err) <
		    0 ||
	    (functions && hook_functions(self, functions, err) < 0) ||
	    enable_tracepoints(self, &wanted, err) < 0)
		return -1;
	self->snapshots_due = context->first;
	for (size_t i = 0; context->first && i < self->scope.threads.count; i++) {
		const struct scoped_thread *thread = &self->scope.threads.items[i];

		if (thread->kernel_tid)
			*VECTOR_ADD(context->open_calls->threads) =
				(struct found_thread){ thread->kernel_tid, thread->tid };
	}
	/* A device's scope follows the process events, but does not show them. */
	EACH_BIT(type, PROCESS_EVENTS & ~plan->events)
		trace_type(context->trace, (type_id)type)->wanted = false;
	return switch_on(self, err);
}

static void add_snapshots(struct ftrace_engine *self, struct batch *batch)
{
	struct trace *trace = self->context->trace;
	const struct task_scope *scope = &self->scope;
	AUTO_VALUE(map_free) struct map kernel_ids = { 0 };
	bool same_ids = !pids_need_translation();

	for (size_t i = 0; i < scope->threads.count; i++)
		*map_at(&kernel_ids, (uint64_t)scope->threads.items[i].tid, 0) =
			(uint64_t)scope->threads.items[i].kernel_tid;
	for (size_t i = 0; i < scope->threads.count; i++) {
		const struct scoped_thread *thread = &scope->threads.items[i];
		uint64_t pid = *map_at(&kernel_ids, (uint64_t)thread->pid, 0);
		uint64_t ppid = same_ids ? (uint64_t)thread->ppid
					 : *map_at(&kernel_ids, (uint64_t)thread->ppid, 0);

		if (!thread->kernel_tid || !pid)
			continue;
		struct task_info facts = { 0, (int32_t)pid, thread->kernel_tid,
					   trace_name(trace, thread->comm),
					   process_cgroup(trace, thread->tid) };

		process_inner_ids(thread->tid, &facts.inner_pid, &facts.inner_tid);
		task_info_id task_info =
			tasks_describe(self->context->tasks, trace->info.start, facts, true);
		string_id cgroup = trace_task_info(trace, task_info)->cgroup;

		if (!trace_type(trace, EVENT_PROCESS_SNAPSHOT)->wanted)
			continue;
		struct row row =
			batch_add(batch, EVENT_PROCESS_SNAPSHOT, trace->info.start, 0, task_info);
		string_id path = process_program(trace, thread->pid);

		if (ppid)
			row_set(row, SNAPSHOT_PPID, ppid);
		if (path)
			row_set(row, SNAPSHOT_PATH, path);
		if (cgroup)
			row_set(row, SNAPSHOT_CGROUP, cgroup);
	}
}

/* A return probe with no room for one more open call skips it, and only counts that. */
static void add_missed_probes(struct ftrace_engine *self, struct batch *batch, int64_t limit)
{
	int64_t time = limit == TIME_MAX ? monotonic_ns() : limit - 1;

	if (limit != TIME_MAX && time < self->last_miss_check + MISS_CHECK_NS)
		return;
	uint64_t misses = probes_missed(self->kernel->root, self->instances[SCOPED]->name);

	if (misses > self->misses_told) {
		batch_add_lost(batch, time, CPU_UNKNOWN, "ftrace", self->last_miss_check,
			       misses - self->misses_told);
		self->kernel->trace->info.skipped += misses - self->misses_told;
	}
	self->misses_told = misses;
	self->last_miss_check = time;
}

static int ftrace_read(struct engine *engine, struct batch *batch, int64_t *limit,
		       struct error *err)
{
	struct ftrace_engine *self = engine_of(engine);
	bool first = self->context->first;

	if (self->snapshots_due)
		add_snapshots(self, batch);
	self->snapshots_due = false;
	if (monotonic_ns() >= self->next_module_check || *limit == TIME_MAX) {
		running_kernel_follow_modules(self->kernel);
		self->next_module_check = monotonic_ns() + MODULE_CHECK_NS;
	}
	if (ftrace_merge_read(self->kernel->merge, batch, limit, first, err) < 0)
		return -1;
	if (first && self->instances[BLOCK_LAYER])
		own_io_filter(&self->own_io, batch);
	if (self->has_kprobes)
		add_missed_probes(self, batch, *limit);
	return 0;
}

static bool ftrace_ended(struct engine *engine)
{
	const struct ftrace_engine *self = engine_of(engine);

	return self->context->plan->request->stop_at.count &&
	       !instance_is_on(self->instances[SCOPED]);
}

static bool ftrace_scope_lives(struct engine *engine)
{
	return task_scope_lives(engine_of(engine)->instances[SCOPED]);
}

static void ftrace_stop(struct engine *engine)
{
	const struct ftrace_engine *self = engine_of(engine);
	struct error ignored;

	for (size_t i = 0; i < INSTANCES && self->instances[i]; i++)
		instance_switch(self->instances[i], false, &ignored);
}

static void ftrace_keep(struct engine *engine)
{
	const struct ftrace_engine *self = engine_of(engine);

	if (self->kernel)
		ftrace_decoder_keep(self->kernel->decoder);
}

static void ftrace_close(struct engine *engine)
{
	struct ftrace_engine *self = engine_of(engine);

	for (size_t i = 0; i < INSTANCES; i++) {
		if (self->pipes[i])
			pipes_close(self->pipes[i]);
		if (self->instances[i])
			instance_close(self->instances[i]);
	}
	/* A capture that needs only BPF cleans up after a killed one too. */
	if (!self->swept && self->context->tasks)
		instance_sweep();
	if (self->kernel)
		running_kernel_close(self->kernel);
	task_scope_free(&self->scope);
	own_io_free(&self->own_io);
	buffer_free(&self->own_filter);
	free(self);
}

static const struct engine_ops ftrace_ops = {
	.name = "ftrace",
	.rank = 1,
	.available = tracefs_available,
	.events = ftrace_events,
	.open = ftrace_open,
	.declare = ftrace_declare,
	.needed = ftrace_needed,
	.start = ftrace_start,
	.read = ftrace_read,
	.ended = ftrace_ended,
	.scope_lives = ftrace_scope_lives,
	.stop = ftrace_stop,
	.keep = ftrace_keep,
	.close = ftrace_close,
	.open_buffers = buffers_open,
	.examine = tracefs_examine,
};
REGISTER(engines, ftrace_ops);

/*
 * tracefs gives raw pages only by consuming them, so they are read from the kernel's memory, as
 * from a crash dump. Where that is closed, the kernel's own text of the buffer stands in.
 */
#include "capture/ftrace/buffers.h"

#include <signal.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/textfile.h"
#include "base/units.h"
#include "capture/ftrace/buffer_text.h"
#include "capture/ftrace/kcore.h"
#include "capture/ftrace/module_symbols.h"
#include "capture/ftrace/running_kernel.h"
#include "capture/ktracer/boot.h"
#include "capture/ktracer/session.h"
#include "ftrace/clocks.h"
#include "ftrace/kernel_buffers.h"
#include "ftrace/kernel_search.h"
#include "ftrace/probe_events.h"

struct buffers {
	struct source source;
	struct instance *instance;
	bool is_ktracers;
	struct tasks *tasks;
	struct running_kernel *kernel;
	struct kernel_memory *memory;
	struct kernel_instance in_memory;
	struct kernel_pages *pages;
	struct buffer_text *text; /* in place of `pages` */
	/* For ktracer's buffers, where modules have come or gone: */
	struct module_epochs epochs;
	size_t epochs_begun;
	struct symbols *current;
};

static struct buffers *buffers_of(struct source *source)
{
	return CONTAINER_OF(source, struct buffers, source);
}

static const char *public_name(const struct instance *instance)
{
	return *instance->name ? instance->name : FTRACE_TOP_INSTANCE;
}

static bool has_records(const char *name)
{
	struct error ignored;
	AUTO(instance_close) struct instance *instance = instance_open(name, &ignored);

	for (unsigned cpu = instance ? instance_cpus(instance) : 0; cpu--;)
		if (instance_count(instance, cpu, "entries"))
			return true;
	return false;
}

static struct instance *only_with_records(const struct strings *names, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer listed = { 0 };
	const char *only = NULL;
	size_t count = 0;

	for (size_t i = 0; i <= names->count; i++) {
		const char *name = i ? names->items[i - 1] : "";

		if (!has_records(name))
			continue;
		only = name;
		buffer_printf(&listed, "%s%s", count++ ? ", " : "", i ? name : FTRACE_TOP_INSTANCE);
	}
	if (count == 1)
		return instance_open(only, err);
	if (count)
		error_usage(err,
			    "several trace buffers have records; choose one with --instance: %s",
			    buffer_string(&listed));
	else
		error_set(err, "no trace buffer in the kernel has records (ktracer -R starts one)");
	return NULL;
}

static int choose_instance(struct buffers *self, const char *name, struct error *err)
{
	AUTO(instance_close) struct instance *ktracers = ktracer_instance(err);
	AUTO_VALUE(strings_free)
	struct strings names = folders_matching(self->kernel->root, "instances", "*");
	AUTO_VALUE(buffer_free) struct buffer all = { 0 };

	buffer_add_string(&all, FTRACE_TOP_INSTANCE);
	for (size_t i = 0; i < names.count; i++)
		buffer_printf(&all, ", %s", names.items[i]);
	trace_set_fact(self->source.trace, "instances", buffer_string(&all));
	self->is_ktracers = ktracers && (!name || !strcmp(name, public_name(ktracers)));
	if (self->is_ktracers)
		self->instance = TAKE(ktracers);
	else if (!name)
		self->instance = only_with_records(&names, err);
	else if (!strcmp(name, FTRACE_TOP_INSTANCE))
		self->instance = instance_open("", err);
	else if (strpbrk(name, "/") || *name == '.' || !(self->instance = instance_open(name, err)))
		return error_set(err, "the kernel has no trace instance '%s'; it has %s", name,
				 all.data);
	return self->instance ? 0 : -1;
}

/* The word in brackets, or the whole of a one-word file. */
static const char *setting(struct trace *trace, const struct instance *instance, const char *path)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	struct error ignored;

	if (textfile_read(instance->folder, path, &text, &ignored) < 0)
		return "";
	const char *bracket = strchr(text.data, '['), *word = bracket ? bracket + 1 : text.data;

	return trace_copy_text(trace, word, strcspn(word, "] \n"));
}

void buffers_describe(struct trace *trace, const struct instance *instance)
{
	struct utsname machine;

	uname(&machine);
	trace->info.format = "kernel";
	trace->info.cpus = (uint32_t)sysconf(_SC_NPROCESSORS_CONF);
	trace->info.host = trace_copy_text(trace, machine.nodename, strlen(machine.nodename));
	trace->info.kernel = trace_copy_text(trace, machine.release, strlen(machine.release));
	trace->info.machine = trace_copy_text(trace, machine.machine, strlen(machine.machine));
	if (!instance)
		return;
	bool last_boot = ktracer_holds_last_boot(instance);

	ftrace_set_clock(trace, setting(trace, instance, "trace_clock"));
	if (last_boot)
		trace_set_fact(trace, "boot", "previous");
	trace_set_fact(trace, "instance", public_name(instance));
	trace_set_fact(trace, "tracer", setting(trace, instance, "current_tracer"));
	trace_set_fact(trace, "buffer_kb", setting(trace, instance, "buffer_size_kb"));
	trace_set_fact(trace, "overwrite",
		       tracefs_number(instance->folder, "options/overwrite", "") ? "yes" : "no");
	trace_set_fact(trace, "tracing", instance_is_on(instance) && !last_boot ? "on" : "off");
}

static void set_wall_start(struct trace *trace, const struct instance *instance)
{
	int64_t now = instance_now(instance);
	struct timespec wall;

	clock_gettime(CLOCK_REALTIME, &wall);
	if (!now || trace->info.start == TIME_MIN || !ftrace_clock_counts_ns(trace->info.clock) ||
	    trace_fact(trace, "boot"))
		return;
	trace->info.wall_start = wall.tv_sec * NS_PER_S + wall.tv_nsec - (now - trace->info.start);
}

static int reach_persistent(struct buffers *self, struct error *err)
{
	uint64_t array = self->in_memory.address, physical;
	uint64_t start = kernel_value(self->memory, array, "trace_array.range_addr_start");
	uint64_t size = kernel_value(self->memory, array, "trace_array.range_addr_size");

	if (!start || !size || !boot_find_memory(self->instance, &physical))
		return error_set(err, "the buffer's place in memory is not known");
	if (physical)
		return kcore_add_reserved(self->memory, start, size, physical, err);
	/* Memory that is mapped like a device's reads as zeros, and a buffer starts with a header.
	 */
	if (!kernel_pointer(self->memory, start) && !kernel_pointer(self->memory, start + 8))
		return error_set(err, "/proc/kcore does not show the buffer's memory");
	return 0;
}

static int find_in_memory(struct buffers *self, struct error *err)
{
	struct running_kernel *kernel = self->kernel;
	AUTO_VALUE(kernel_instances_free) struct kernel_instances all = { 0 };
	const struct btf *btf = running_kernel_btf(kernel, NULL);

	if (!btf)
		return error_set(err, "this kernel has no BTF");
	self->memory = kcore_open(btf, ftrace_decoder_context(kernel->decoder)->abi, err);
	if (!self->memory)
		return -1;
	running_kernel_load_symbols(kernel);
	const struct symbol *named = symbols_find_name(kernel->symbols, "ftrace_trace_arrays");
	uint64_t list = named ? named->address : 0;

	if (!list)
		kernel_search_variables(self->memory, kernel->symbols, &list,
					VARIABLE_INSTANCES + 1);
	if (!list)
		return error_set(err, "the address of the buffers is not known");
	if (kernel_instances_read(self->memory, list, &all, err) < 0)
		return -1;
	for (size_t i = 0; i < all.count; i++) {
		if (!strcmp(all.items[i].name, public_name(self->instance))) {
			self->in_memory = all.items[i];
			return instance_is_persistent(self->instance) ? reach_persistent(self, err)
								      : 0;
		}
	}
	return error_set(err, "the instance is not where BTF says");
}

static int copy_records(struct buffers *self, bool in_memory, bool running, struct error *err)
{
	struct trace *trace = self->source.trace;

	if (!in_memory) {
		self->text = buffer_text_read(self->instance, trace, self->tasks, err);
		return self->text ? 0 : -1;
	}
	self->pages = kernel_pages_open(self->memory, &self->in_memory, "/proc/kcore", trace,
					self->kernel->merge, err);
	if (self->pages && running)
		kernel_pages_copy(self->pages);
	return self->pages ? 0 : -1;
}

/* ktracer's own buffers pause while they are copied. Another tracer's are never touched. */
static int take_records(struct buffers *self, bool in_memory, struct error *err)
{
	bool running = instance_is_on(self->instance) && !ktracer_holds_last_boot(self->instance);
	bool pause = running && self->is_ktracers;
	sigset_t all, before;

	if (running)
		trace_warn(self->source.trace,
			   "tracing is on, so the records may be inconsistent%s",
			   pause ? " (ktracer -h halts it)" : "");
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	int result = pause ? instance_switch(self->instance, false, err) : 0;

	if (result == 0)
		result = copy_records(self, in_memory, running, err);
	if (pause)
		instance_resume(self->instance, &(struct error){ 0 });
	sigprocmask(SIG_SETMASK, &before, NULL);
	return result;
}

static void prepare_symbols(struct buffers *self)
{
	struct running_kernel *kernel = self->kernel;

	if (ktracer_holds_last_boot(self->instance)) {
		running_kernel_set_symbols(kernel,
					   boot_previous_symbols(self->instance, kernel->trace));
		return;
	}
	running_kernel_add_tasks(kernel);
	running_kernel_add_strings(kernel);
	if (self->is_ktracers)
		self->epochs = state_load_modules();
	if (self->epochs.all.count == 1 && module_epoch_is_current(self->epochs.all.items))
		module_epochs_free(&self->epochs);
	if (!self->epochs.all.count)
		return;
	self->current = kernel->symbols;
	kernel->symbols = symbols_create(kernel->trace);
}

static void begin_epoch(struct buffers *self)
{
	const struct buffer *text = &self->epochs.all.items[self->epochs_begun++].text;
	struct symbols *symbols = symbols_create(self->source.trace);

	symbols_parse(symbols, text->data, text->size);
	module_symbols_merge(symbols, self->current);
	running_kernel_set_symbols(self->kernel, symbols);
}

static int buffers_next(struct source *source, struct batch *batch, struct error *err)
{
	struct buffers *self = buffers_of(source);

	if (self->text)
		return buffer_text_next(self->text, batch, err);
	if (self->epochs_begun == self->epochs.all.count)
		return ftrace_merge_next(self->kernel->merge, batch, err);
	int64_t limit = self->epochs.all.items[self->epochs_begun].since;
	int more = ftrace_merge_read(self->kernel->merge, batch, &limit, true, err);

	if (!more)
		begin_epoch(self);
	return more < 0 ? -1 : 1;
}

static int buffers_declare(struct source *source, const char *pattern, struct error *err)
{
	struct buffers *self = buffers_of(source);

	if (self->text)
		return 0;
	running_kernel_add_formats(self->kernel, pattern);
	return ftrace_decoder_declare(self->kernel->decoder, pattern, err);
}

static void buffers_close(struct source *source)
{
	struct buffers *self = buffers_of(source);

	if (self->text)
		buffer_text_close(self->text);
	if (self->pages)
		kernel_pages_close(self->pages);
	if (self->memory)
		kcore_close(self->memory);
	if (self->kernel)
		running_kernel_close(self->kernel);
	if (self->instance)
		instance_close(self->instance);
	if (self->current)
		symbols_destroy(self->current);
	module_epochs_free(&self->epochs);
	tasks_destroy(self->tasks);
	free(self);
}

static const struct source_ops buffers_ops = {
	.next = buffers_next,
	.declare = buffers_declare,
	.close = buffers_close,
};

static int prepare(struct buffers *self, struct error *err)
{
	struct trace *trace = self->source.trace;
	bool in_memory = find_in_memory(self, err) == 0;

	if (!in_memory)
		trace_warn(trace,
			   "%s, so the records come from the kernel's text: times are in whole "
			   "microseconds, and tracepoints have no fields",
			   err->text);
	buffers_describe(trace, self->instance);
	if (take_records(self, in_memory, err) < 0)
		return -1;
	if (in_memory) {
		running_kernel_add_formats(self->kernel, "ftrace:*");
		running_kernel_add_formats(self->kernel, PROBE_SYSTEM_KTRACER ":*");
		prepare_symbols(self);
		if (self->epochs.all.count)
			begin_epoch(self);
		if (ftrace_merge_start(self->kernel->merge, err) < 0)
			return -1;
	}
	set_wall_start(trace, self->instance);
	return 0;
}

struct source *buffers_open(struct trace *trace, const char *name, bool raw, struct error *err)
{
	struct buffers *self = NEW(struct buffers);
	AUTO(source_close) struct source *source = &self->source;

	*source = (struct source){ .ops = &buffers_ops, .trace = trace };
	self->tasks = tasks_create(trace);
	self->kernel = running_kernel_open(
		&(struct ftrace_context){ trace, self->tasks, .raw = raw }, err);
	if (!self->kernel || choose_instance(self, name, err) < 0 || prepare(self, err) < 0)
		return NULL;
	return TAKE(source);
}

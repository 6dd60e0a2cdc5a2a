/* One trace buffer of a crash dump, as a source. */
#include <inttypes.h>
#include <time.h>

#include "ftrace/clocks.h"
#include "import/crashdump/crashdump.h"
#include "import/crashdump/kernel.h"

#define CONSTANT_SIZE 1024

struct dump_source {
	struct source source;
	struct dead_kernel *kernel;
	struct tasks *tasks;
	struct ftrace_decoder *decoder;
	struct ftrace_merge *merge;
	struct kernel_pages *pages;
	char constant[CONSTANT_SIZE];
};

static struct dump_source *dump_of(struct source *source)
{
	return CONTAINER_OF(source, struct dump_source, source);
}

static int dump_next(struct source *source, struct batch *batch, struct error *err)
{
	return ftrace_merge_next(dump_of(source)->merge, batch, err);
}

static int dump_declare(struct source *source, const char *pattern, struct error *err)
{
	return ftrace_decoder_declare(dump_of(source)->decoder, pattern, err);
}

static void dump_close(struct source *source)
{
	struct dump_source *dump = dump_of(source);

	ftrace_merge_destroy(dump->merge);
	if (dump->pages)
		kernel_pages_close(dump->pages);
	ftrace_decoder_destroy(dump->decoder);
	tasks_destroy(dump->tasks);
	dead_kernel_close(dump->kernel);
	free(dump);
}

static const struct source_ops dump_ops = {
	.next = dump_next,
	.declare = dump_declare,
	.close = dump_close,
};

static const char *read_string(void *owner, uint64_t address)
{
	struct dump_source *dump = owner;

	if (!kernel_string(dump->kernel->memory, address, dump->constant, sizeof(dump->constant)))
		return NULL;
	return dump->constant;
}

static void load_fields(void *owner, struct ftrace_format *format)
{
	events_load_fields(((struct dump_source *)owner)->kernel, format);
}

static const struct btf *module_btf(void *owner, const char *module)
{
	return modules_btf(((struct dump_source *)owner)->kernel, module);
}

static void describe_machine(struct dead_kernel *kernel)
{
	struct trace *trace = kernel->trace;
	struct cursor release = vmcoreinfo_text(kernel->image, "OSRELEASE");
	struct member host = kernel_member(kernel->memory, "uts_namespace.name.nodename");
	time_t crashed = (time_t)vmcoreinfo_number(kernel->image, "CRASHTIME");
	char text[65];
	struct tm date;

	trace->info.kernel =
		trace_copy_text(trace, (const char *)release.at, cursor_left(&release));
	trace->info.machine =
		trace_copy_text(trace, kernel->image->machine, strlen(kernel->image->machine));
	if (host.found && kernel_string(kernel->memory, kernel->at[AT_UTS_NAMESPACE] + host.offset,
					text, sizeof(text)))
		trace->info.host = trace_copy_text(trace, text, strlen(text));
	if (crashed && gmtime_r(&crashed, &date) &&
	    strftime(text, sizeof(text), "%F %T UTC", &date))
		trace_set_fact(trace, "crashed", text);
}

static void describe_instance(struct trace *trace, const struct kernel_instance *instance)
{
	AUTO(free) char *size = memory_format("%" PRIu64, instance->cpu_bytes >> 10);
	AUTO(free) char *overwritten = memory_format("%" PRIu64, instance->overwritten);

	trace->info.cpus = instance->cpus;
	ftrace_set_clock(trace, instance->clock);
	trace_set_fact(trace, "instance", instance->name);
	trace_set_fact(trace, "tracer", instance->tracer);
	trace_set_fact(trace, "tracing", instance->on ? "on" : "off");
	trace_set_fact(trace, "buffer_kb", size);
	trace_set_fact(trace, "overwrite", instance->overwrites ? "yes" : "no");
	trace_set_fact(trace, "overwritten", overwritten);
}

static int refuse_empty(struct dead_kernel *kernel, const char *instance, struct error *err)
{
	if (kernel->trace->info.damaged)
		return error_set(err, "no trace records can be read from it: %s",
				 kernel_image_excuse(kernel->image));
	if (instance)
		return error_set(err,
				 "the instance %s holds no trace records; the instances are: %s",
				 instance, trace_fact(kernel->trace, "instances"));
	return error_set(err, "it holds no trace records: nothing was being traced (start ktracer "
			      "before the crash)");
}

static int prepare(struct dump_source *dump, const char *name, struct error *err)
{
	struct dead_kernel *kernel = dump->kernel;
	const struct kernel_instance *instance = dead_kernel_instance(kernel, name, err);

	if (!instance)
		return -1;
	describe_machine(kernel);
	describe_instance(kernel->trace, instance);
	dump->pages = kernel_pages_open(kernel->memory, instance, kernel->image->name,
					kernel->trace, dump->merge, err);
	if (!dump->pages || events_add_formats(kernel, dump->decoder, err) < 0 ||
	    task_names_add(kernel, instance, dump->decoder, err) < 0 ||
	    ftrace_merge_start(dump->merge, err) < 0)
		return -1;
	return kernel->trace->info.start == TIME_MIN ? refuse_empty(kernel, name, err) : 0;
}

struct source *crashdump_image_open(struct kernel_image *image, struct trace *trace,
				    const struct import_options *options, struct error *err)
{
	struct dead_kernel *kernel = dead_kernel_open(image, trace, err);

	if (!kernel)
		return NULL;
	struct dump_source *dump = NEW(struct dump_source);
	AUTO(source_close) struct source *source = &dump->source;

	dump->source = (struct source){ .ops = &dump_ops, .trace = trace };
	dump->kernel = kernel;
	dump->tasks = tasks_create(trace);
	dump->decoder = ftrace_decoder_create(&(struct ftrace_context){
		.trace = trace,
		.tasks = dump->tasks,
		.symbols = kernel->symbols,
		.abi = kernel->memory->abi,
		.raw = options->raw,
		.read_string = read_string,
		.load_fields = load_fields,
		.btf = kernel->btf,
		.module_btf = module_btf,
		.owner = dump,
		.excuse = kernel_image_excuse(kernel->image),
	});
	dump->merge = ftrace_merge_create(dump->decoder);
	return prepare(dump, options->instance, err) < 0 ? NULL : TAKE(source);
}

/* A crash's folder holds the kernel's log and the like beside the dump. */
static struct input *only_dump(struct input *const *inputs, size_t count, struct error *err)
{
	struct input *dump = NULL;

	for (size_t i = 0; i < count; i++) {
		if (!dump_file_recognises(inputs[i]))
			continue;
		if (dump) {
			error_set(err,
				  "%s and %s are two dumps; give one (join the parts of a "
				  "split dump with makedumpfile --reassemble)",
				  dump->name, inputs[i]->name);
			return NULL;
		}
		dump = inputs[i];
	}
	return dump;
}

static struct source *dump_open(struct trace *trace, struct input *const *inputs, size_t count,
				const struct import_options *options, struct error *err)
{
	struct input *in = only_dump(inputs, count, err);

	if (!in)
		return NULL;
	struct kernel_image *image = dump_file_open(in, err);
	struct source *source = image ? crashdump_image_open(image, trace, options, err) : NULL;

	if (!source)
		error_wrap(err, "%s", in->name);
	return source;
}

static const struct importer dump_importer = {
	.name = "crashdump",
	.recognises = dump_file_recognises,
	.open = dump_open,
};
REGISTER(importers, dump_importer);

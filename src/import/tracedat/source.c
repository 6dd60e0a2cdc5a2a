/* trace-cmd's files as a source. The instances in one are merged, as trace-cmd merges them. */
#include <stdio.h>

#include "ftrace/clocks.h"
#include "import/importer.h"
#include "import/tracedat/pages.h"
#include "import/tracedat/parts.h"

struct dat_source {
	struct source source;
	struct dat_file file;
	struct tasks *tasks;
	struct symbols *symbols;
	struct ftrace_decoder *decoder;
	struct ftrace_merge *merge;
	VECTOR(struct ftrace_stream *) streams;
};

static struct dat_source *dat_of(struct source *source)
{
	return CONTAINER_OF(source, struct dat_source, source);
}

static int dat_next(struct source *source, struct batch *batch, struct error *err)
{
	return ftrace_merge_next(dat_of(source)->merge, batch, err);
}

static int dat_declare(struct source *source, const char *pattern, struct error *err)
{
	return ftrace_decoder_declare(dat_of(source)->decoder, pattern, err);
}

static void dat_close(struct source *source)
{
	struct dat_source *dat = dat_of(source);

	if (dat->decoder) {
		ftrace_merge_destroy(dat->merge);
		ftrace_decoder_destroy(dat->decoder);
	}
	for (size_t i = 0; i < dat->streams.count; i++)
		dat_pages_close(dat->streams.items[i]);
	VECTOR_FREE(dat->streams);
	symbols_destroy(dat->symbols);
	tasks_destroy(dat->tasks);
	dat_file_free(&dat->file);
	free(dat);
}

static const struct source_ops dat_ops = {
	.next = dat_next,
	.declare = dat_declare,
	.close = dat_close,
};

/* "Linux HOST RELEASE MACHINE" */
static void read_uname(struct dat_file *file)
{
	struct trace *trace = file->trace;
	char host[128], release[128], machine[128];

	if (!file->uname ||
	    sscanf(file->uname, "%*s %127s %127s %127s", host, release, machine) != 3)
		return;
	trace->info.host = trace_copy_text(trace, host, strlen(host));
	trace->info.kernel = trace_copy_text(trace, release, strlen(release));
	trace->info.machine = trace_copy_text(trace, machine, strlen(machine));
	file->abi.arch = arch_find(machine);
}

static void load_symbols(void *owner)
{
	struct dat_source *dat = owner;

	if (!dat->file.reads_last_boot)
		dat_read_symbols(&dat->file, dat->symbols);
}

static const char *name_of(const struct dat_buffer *buffer)
{
	return buffer->name[0] ? buffer->name : FTRACE_TOP_INSTANCE;
}

static void list_instances(struct dat_file *file)
{
	AUTO_VALUE(buffer_free) struct buffer list = { 0 };

	for (size_t i = 0; i < file->buffers.count; i++)
		buffer_printf(&list, "%s%s", i ? ", " : "", name_of(&file->buffers.items[i]));
	trace_set_fact(file->trace, "instances", buffer_string(&list));
}

static int add_buffer(struct dat_source *dat, const struct dat_buffer *buffer, struct error *err)
{
	struct dat_file *file = &dat->file;
	const char *clock = buffer->clock ? buffer->clock : file->clock;
	const char *before = file->trace->info.clock;

	if (!buffer->cpus.count)
		return 0;
	if (buffer->page_size < DAT_PAGE_MIN || buffer->page_size > DAT_PAGE_MAX)
		return error_set(err, "its pages claim to be of %u bytes", buffer->page_size);
	clock = file->tsc_multiplier ? "tsc2nsec" : clock;
	if (clock && !before)
		ftrace_set_clock(file->trace, clock);
	else if (clock && strcmp(clock, before) != 0)
		trace_warn(
			file->trace,
			"the instance %s is on the clock '%s', not '%s'; pick one with --instance",
			name_of(buffer), clock, before);
	for (size_t i = 0; i < buffer->cpus.count; i++) {
		struct ftrace_stream *stream = dat_pages_open(file, buffer, &buffer->cpus.items[i]);

		*VECTOR_ADD(dat->streams) = stream;
		ftrace_merge_add(dat->merge, stream);
	}
	return 0;
}

static bool is_of_last_boot(const struct dat_file *file, const struct dat_buffer *buffer)
{
	size_t length = strlen(buffer->name);

	return file->last_boot && !strncmp(file->last_boot, buffer->name, length) &&
	       file->last_boot[length] == ':' && !strstr(file->last_boot, "# Current");
}

static bool has_records_of_this_boot(const struct dat_file *file)
{
	for (size_t i = 0; i < file->buffers.count; i++)
		if (file->buffers.items[i].cpus.count &&
		    !is_of_last_boot(file, &file->buffers.items[i]))
			return true;
	return false;
}

static int add_buffers(struct dat_source *dat, const char *instance, struct error *err)
{
	struct dat_file *file = &dat->file;
	bool found = false;

	list_instances(file);
	for (size_t i = 0; i < file->buffers.count; i++) {
		const struct dat_buffer *buffer = &file->buffers.items[i];

		if (instance && strcmp(instance, name_of(buffer)) != 0)
			continue;
		found = true;
		if (is_of_last_boot(file, buffer)) {
			if (!instance && has_records_of_this_boot(file)) {
				trace_warn(file->trace,
					   "the instance %s is from the boot before, and is left "
					   "out; read it with --instance",
					   name_of(buffer));
				continue;
			}
			file->reads_last_boot = true;
		}
		if (add_buffer(dat, buffer, err) < 0)
			return -1;
	}
	if (!dat->streams.count && file->has_text_buffer)
		return error_set(err, "it holds a latency tracer's text, not records; "
				      "read it with trace-cmd report");
	if (!file->buffers.count)
		return error_set(err, "it ends before its first record");
	if (!found)
		return error_usage(err, "it has no instance '%s', only: %s", instance,
				   trace_fact(file->trace, "instances"));
	if (instance)
		trace_set_fact(file->trace, "instance", instance);
	return 0;
}

static int prepare(struct dat_source *dat, const struct import_options *options, struct error *err)
{
	struct dat_file *file = &dat->file;
	struct trace *trace = file->trace;

	if (input_make_seekable(file->in, err) < 0 || dat_read_layout(file, err) < 0)
		return -1;
	dat_read_long_size(file);
	read_uname(file);
	trace->info.cpus = file->cpu_count;
	trace_set_fact(trace, "trace.dat", file->version == 6 ? "version 6" : "version 7");
	if (file->recorder)
		trace_set_fact(trace, "trace-cmd", file->recorder);
	dat->decoder = ftrace_decoder_create(
		&(struct ftrace_context){ trace, dat->tasks, dat->symbols, file->abi, options->raw,
					  .load_symbols = load_symbols, .owner = dat });
	dat->merge = ftrace_merge_create(dat->decoder);
	if (add_buffers(dat, options->instance, err) < 0)
		return -1;
	dat_describe_kernel(file, dat->decoder);
	if (file->reads_last_boot) {
		trace_set_fact(trace, "boot", "the one before the file was made");
		dat_read_last_boot(file, dat->symbols, dat->decoder);
	}
	if (ftrace_merge_start(dat->merge, err) < 0)
		return -1;
	if (file->dated && trace->info.start != TIME_MIN)
		trace->info.wall_start = trace->info.start;
	return 0;
}

static struct source *dat_open(struct trace *trace, struct input *const *inputs, size_t count,
			       const struct import_options *options, struct error *err)
{
	if (count > 1) {
		error_set(err, "%s and %s are not one recording: a trace.dat is read alone",
			  inputs[0]->name, inputs[1]->name);
		return NULL;
	}
	struct dat_source *dat = NEW(struct dat_source);
	AUTO(source_close) struct source *source = &dat->source;

	dat->source = (struct source){ .ops = &dat_ops, .trace = trace };
	dat->file = (struct dat_file){ .in = inputs[0], .trace = trace };
	dat->tasks = tasks_create(trace);
	dat->symbols = symbols_create(trace);
	if (prepare(dat, options, err) == 0)
		return TAKE(source);
	error_wrap(err, "%s", inputs[0]->name);
	return NULL;
}

static bool dat_recognises(struct input *in)
{
	struct cursor head = input_peek(in, strlen(DAT_MAGIC));

	return cursor_left(&head) >= strlen(DAT_MAGIC) &&
	       !memcmp(head.at, DAT_MAGIC, strlen(DAT_MAGIC));
}

static const struct importer dat_importer = {
	.name = "trace.dat",
	.recognises = dat_recognises,
	.open = dat_open,
	.one_file = true,
};
REGISTER(importers, dat_importer);

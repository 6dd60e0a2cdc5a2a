/* ktrail io reads: each read call, with the block events between its entry and its return. */
#include "base/units.h"
#include "cli/messages.h"
#include "cli/reading.h"
#include "event/device_names.h"
#include "render/read_calls.h"

struct reads_args {
	struct read_options read;
	struct words files;
};

static const struct option_row rows[] = {
	{ "file", 0, OPTION_WORDS, offsetof(struct reads_args, files), "FILE",
	  "only reads of this path, name or glob" },
	{ 0 },
};

struct printing {
	struct read_calls *printer;
	struct map devices; /* a call must have I/O on one of these, if there are any */
	uint64_t calls, cut_calls;
};

static void printing_free(struct printing *printing)
{
	read_calls_destroy(printing->printer);
	map_free(&printing->devices);
}

/* A call has no device of its own, so in a file -d is applied here, and live by the kernel. */
static struct reading *open_without_devices(struct read_options *options, struct words *devices,
					    struct error *err)
{
	if (reading_is_live(options))
		return reading_open(options, err);
	*devices = options->selection.devices;
	options->selection.devices = (struct words){ 0 };
	struct reading *reading = reading_open(options, err);

	options->selection.devices = *devices;
	return reading;
}

static bool touches_devices(const struct printing *printing, const struct read_call *call)
{
	for (size_t i = 0; i < call->ios.count; i++) {
		struct kept io = call->ios.items[i].row;

		if (map_find(&printing->devices, row_get(batch_row(io.batch, io.index), IOS_DEVICE),
			     0))
			return true;
	}
	return !printing->devices.count;
}

static int print_calls(struct printing *printing, struct reads *reads, struct output *out,
		       struct error *err)
{
	for (const struct read_call *call; (call = reads_next(reads));) {
		if (!touches_devices(printing, call))
			continue;
		printing->calls++;
		printing->cut_calls += call->cut;
		read_calls_add(printing->printer, call);
		if (output_step(out, err) < 0)
			return -1;
	}
	return 0;
}

/* Paths in a trace are absolute and free of links, which what the user typed need not be. */
static void select_files(struct reads *reads, struct trace *trace, const struct words *files)
{
	for (size_t i = 0; i < files->count; i++) {
		AUTO(free) char *real = realpath(files->items[i], NULL);

		reads_select_file(reads, files->items[i]);
		if (real)
			reads_select_file(reads, trace_copy_text(trace, real, strlen(real)));
	}
}

static void note_limits(const struct printing *printing, const struct trace *trace)
{
	if (printing->cut_calls)
		message("warning: %s of the calls lasted for more than %s block events, and lack "
			"their first ones",
			count_text(printing->cut_calls).text, count_text(READS_HISTORY).text);
	if (printing->calls)
		return;
	if (!strcmp(trace->info.format, "blktrace") ||
	    (trace->info.surveyed && !trace_type(trace, EVENT_FILE_READ)->total))
		message("this trace has no read calls and no paths (ktrail record -e file,block "
			"records them)");
	else
		message("no read call matched");
}

static int run(void *data, struct error *err)
{
	struct reads_args *args = data;
	struct words devices = { 0 };
	AUTO(reading_close)
	struct reading *reading = open_without_devices(&args->read, &devices, err);
	struct batch *batch;
	int more;

	if (!reading || reading_open_output(reading, NULL, err) < 0)
		return -1;
	AUTO_VALUE(printing_free)
	struct printing printing = { read_calls_create(&reading->out->buffer, &reading->style) };

	for (size_t i = 0; i < devices.count; i++) {
		uint64_t device;

		if (device_parse_disk(reading->trace, devices.items[i], &device, err) < 0)
			return -1;
		map_at(&printing.devices, device, 0);
	}
	AUTO(reads_destroy)
	struct reads *reads = reads_create(reading->pipeline, reading->trace, err);

	if (!reads)
		return -1;
	select_files(reads, reading->trace, &args->files);
	while ((more = reading_next(reading, &batch, err)) > 0) {
		reads_add(reads, batch);
		if (print_calls(&printing, reads, reading->out, err) < 0)
			return -1;
	}
	reads_finish(reads);
	if (more < 0 || print_calls(&printing, reads, reading->out, err) < 0)
		return -1;
	note_limits(&printing, reading->trace);
	return reading_finish(reading, err);
}

static const struct command io_reads_command = {
	.name = "io reads",
	.operands = "[INPUT]",
	.about = "each read call, with the disk I/O that it caused or waited for",
	.examples = "  ktrail io reads --file module.c -- cat module.c\n"
		    "  ktrail io reads --where 'duration > 10ms'\n",
	.order = 54,
	.groups =
		(const struct option_group[]){
			OUTPUT_OPTIONS, { NULL, rows }, READ_OPTIONS, { 0 } },
	.args_size = sizeof(struct reads_args),
	.run = run,
};
REGISTER(commands, io_reads_command);

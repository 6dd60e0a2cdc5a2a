/* Opens a reading command's input and output. */
#include "cli/reading.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/units.h"
#include "cli/listing.h"
#include "cli/messages.h"
#include "cli/signals.h"

#define AT(member) offsetof(struct read_options, member)

const struct option_row input_option_rows[] = {
	{ "input", 'i', OPTION_WORDS, AT(inputs), "FILE",
	  "a trace, a folder of its files, or - (default: trace.ktr)" },
	{ "kernel", 0, OPTION_FLAG, AT(kernel), NULL,
	  "read buffers that are already in the kernel" },
	{ "instance", 0, OPTION_TEXT, AT(import.instance), "NAME", "which trace buffer to read" },
	{ "raw", 0, OPTION_FLAG, AT(import.raw), NULL,
	  "keep a foreign trace's own names and fields" },
	{ "live", 0, OPTION_FLAG, AT(go_live), NULL, "trace now, within -p or -d if given" },
	{ 0 },
};

const struct option_row selection_option_rows[] = {
	{ "event", 'e', OPTION_LIST, AT(selection.events), "EVENTS",
	  "groups, names and globs, or tracepoints as system:name" },
	{ "pid", 'p', OPTION_LIST, AT(selection.pids), "PID", "only these processes" },
	{ "tid", 0, OPTION_LIST, AT(selection.tids), "TID", "only these threads" },
	{ "comm", 0, OPTION_WORDS, AT(selection.comms), "NAME",
	  "only tasks with this name, or glob" },
	{ "device", 'd', OPTION_WORDS, AT(selection.devices), "DEVICE",
	  "only this device: a name, a path or MAJOR,MINOR" },
	{ "cpu", 0, OPTION_LIST, AT(selection.cpus), "CPUS", "only these CPUs, as in 0,2-3" },
	{ "since", 0, OPTION_OFFSET, AT(selection.since_ns), "TIME",
	  "from this long after the start" },
	{ "until", 0, OPTION_DURATION, AT(selection.until_ns), "TIME",
	  "up to, and without, this long after the start" },
	{ "where", 0, OPTION_TEXT, AT(selection.where), "CONDITION",
	  "as in 'ret < 0 and path ~ \"/etc/*\"'" },
	{ 0 },
};

const struct option_row output_option_rows[] = {
	{ "output", 'o', OPTION_TEXT, AT(output), "FILE", "write here instead of standard output" },
	{ "format", 0, OPTION_CHOICE, AT(format), NULL, "JSON is one object a line", format_names },
	{ "clock", 0, OPTION_CHOICE, AT(clock), NULL, "how text shows times",
	  (const char *const[]){ "relative", "raw", "wall", NULL } },
	{ 0 },
};

static bool same_file(const char *a, const char *b)
{
	struct stat left, right;

	return a && stat(a, &left) == 0 && stat(b, &right) == 0 && S_ISREG(left.st_mode) &&
	       left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

int reading_check_output(const struct reading *reading, const char *path, struct error *err)
{
	for (size_t i = 0; i < reading->paths.count; i++)
		if (same_file(path, reading->paths.items[i]))
			return error_usage(err, "%s is both the input and the output", path);
	return 0;
}

/* A recording may be one file for each CPU and device. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static struct source *open_files(struct reading *reading, struct words *paths, struct error *err)
{
	const struct read_options *options = reading->options;
	bool by_default = !paths->count;

	if (by_default)
		*VECTOR_ADD(*paths) = "trace.ktr";
	allow_many_files();
	struct source *source = import_open(reading->trace, paths, &options->import, err);

	if (!source && by_default && err->code == ENOENT)
		error_append(err, " (name a trace, or make one with ktrail record)");
	return source;
}

/* The kernel applies a scope, descendants included, so it is no longer a filter. */
static struct source *open_live(struct reading *reading, struct error *err)
{
	struct read_options *options = reading->options;
	struct capture_request *request = &options->live.request;
	struct words pids = { 0 };

	if (!options->operands.command && !request->all) {
		pids = options->selection.pids;
		reading->selection.pids = (struct words){ 0 };
		request->all = !pids.count && !options->selection.devices.count;
	}
	reading->selection.devices = (struct words){ 0 };
	request->stdout_is_taken = (!options->output || !strcmp(options->output, "-")) &&
				   (options->format != FORMAT_TEXT || options->binary_output);
	return live_open(reading->trace, &options->live, options->operands.command, &pids,
			 &options->selection.devices, err);
}

static struct source *open_source(struct reading *reading, struct error *err)
{
	const struct read_options *options = reading->options;
	bool live = options->operands.command || options->live.request.all || options->go_live;
	struct words *paths = &reading->paths;

	for (size_t i = 0; i < options->inputs.count; i++)
		*VECTOR_ADD(*paths) = options->inputs.items[i];
	for (size_t i = options->own_operands; i < options->operands.words.count; i++)
		*VECTOR_ADD(*paths) = options->operands.words.items[i];
	if (live + options->kernel + (paths->count > 0) > 1)
		error_usage(err, "give one input: files, --kernel, or a live scope");
	else if (!live && live_options_given(&options->live))
		error_usage(err, "the options for live input need -- COMMAND, -a or --live");
	else if (live)
		return open_live(reading, err);
	else if (options->kernel)
		return capture_open_buffers(reading->trace, options->import.instance,
					    options->import.raw, err);
	else
		return open_files(reading, paths, err);
	return NULL;
}

struct reading *reading_open(struct read_options *options, struct error *err)
{
	AUTO(reading_close) struct reading *reading = NEW(struct reading);
	struct trace *trace = reading->trace = trace_create();

	trace->on_warning = message_warning;
	reading->options = options;
	reading->selection = options->selection;
	reading->style = (struct style){ trace, options->format, options->clock };
	reading->source = open_source(reading, err);
	if (!reading->source)
		return NULL;
	reading->stop = options->live.request.stop;
	if (options->clock == TIME_WALL && !trace->info.live && !trace->info.wall_start) {
		error_set(err, "--clock wall: this trace does not say when it was made");
		return NULL;
	}
	reading->pipeline = pipeline_create(reading->source, &reading->selection, err);
	return reading->pipeline ? TAKE(reading) : NULL;
}

void reading_close(struct reading *reading)
{
	if (reading->out)
		output_close(reading->out);
	if (reading->pipeline)
		pipeline_destroy(reading->pipeline);
	if (reading->source)
		source_close(reading->source);
	live_options_free(&reading->options->live);
	words_free(&reading->paths);
	trace_destroy(reading->trace);
	free(reading);
}

bool reading_has_by_default(const struct reading *reading, type_id type)
{
	return !reading->trace->info.live ||
	       capture_takes_by_default(&reading->options->live.request, type);
}

void reading_want_events(struct reading *reading)
{
	const struct words *events = &reading->selection.events;

	for (size_t i = 0; i < events->count; i++)
		pipeline_want_matching(reading->pipeline, events->items[i]);
	if (!events->count && !reading->trace->info.live)
		pipeline_want_matching(reading->pipeline, NULL);
	for (type_id type = 0; !events->count && type < RESULT_SYSCALLS; type++)
		if (reading_has_by_default(reading, type))
			pipeline_want(reading->pipeline, type, ALL_FIELDS);
}

int reading_open_output(struct reading *reading, const char *fallback, struct error *err)
{
	const char *path = reading->options->output ? reading->options->output : fallback;

	if (reading_check_output(reading, path, err) < 0)
		return -1;

	reading->out = output_open(path, OUTPUT_WHOLE, err);
	if (!reading->out)
		return -1;
	if (reading->out->terminal && reading->options->binary_output)
		return error_usage(err, "this output is not for a terminal (use -o FILE)");
	reading->style.colour = colour_wanted(reading->out, reading->style.format);
	if (reading->out->temporary)
		reading->stop = signals_catch_stop();
	return 0;
}

int reading_next(struct reading *reading, struct batch **batch, struct error *err)
{
	if (reading->out && output_flush(reading->out, err) < 0)
		return -1;
	int more = pipeline_next(reading->pipeline, batch, err);

	if (!reading->trace->info.live && reading->stop && *reading->stop)
		return error_set(err, "interrupted");
	return more;
}

void warn_of_loss(const struct trace *trace)
{
	const struct trace_info *info = &trace->info;
	const char *gaps = info->gaps == 1 ? "gap" : "gaps";

	if (info->lost)
		message("warning: %s%s events were lost in %s %s, so the answer is incomplete",
			info->gaps_uncounted ? "at least " : "", count_text(info->lost).text,
			count_text(info->gaps).text, gaps);
	else if (info->gaps)
		message("warning: events were lost in %s %s, so the answer is incomplete",
			count_text(info->gaps).text, gaps);
	if (info->late)
		message("warning: %s events came late, and are out of time order",
			count_text(info->late).text);
}

int reading_finish(struct reading *reading, struct error *err)
{
	progress_clear();
	if (reading->out && output_finish(reading->out, err) < 0)
		return -1;
	warn_of_loss(reading->trace);
	return reading->trace->info.damaged ? STATUS_DAMAGED : STATUS_DONE;
}

/* Opens a reading command's input and output. */
#include "cli/reading.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/listing.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "event/disk_check.h"
#include "event/wall_clock.h"
#include "select/missing.h"
#include "select/moment.h"
#include "select/patterns.h"
#include "store/part_names.h"

#define DEFAULT_INPUT "trace.ktr"

#define AT(member) offsetof(struct read_options, member)

const struct option_row input_option_rows[] = {
	{ "input", 'i', OPTION_WORDS, AT(inputs), "FILE",
	  "a trace, a folder of its files, or - (default: trace.ktr)" },
	{ "kernel", 0, OPTION_FLAG, AT(kernel), NULL,
	  "read buffers that are already in the kernel" },
	{ "instance", 0, OPTION_TEXT, AT(import.instance), "NAME", "which trace buffer to read" },
	{ "raw", 0, OPTION_FLAG, AT(import.raw), NULL,
	  "keep a foreign trace's own names and fields" },
	{ "live", 0, OPTION_FLAG, AT(go_live), NULL,
	  "trace now, within -p, -d or --cgroup if given" },
	{ 0 },
};

const struct option_row selection_option_rows[] = {
	{ "event", 'e', OPTION_LIST, AT(selection.events), "EVENTS",
	  "groups, names and globs, or tracepoints as system:name" },
	{ "pid", 'p', OPTION_LIST, AT(selection.pids), "PID", "only these processes" },
	{ "descendants", 0, OPTION_FLAG, AT(selection.descendants), NULL,
	  "with -p, the processes that they start too (the default live)" },
	{ "no-descendants", 0, OPTION_FLAG, AT(no_descendants), NULL,
	  "only their own threads (the default in a file)" },
	{ "tid", 0, OPTION_LIST, AT(selection.tids), "TID", "only these threads" },
	{ "comm", 0, OPTION_WORDS, AT(selection.comms), "NAME",
	  "only tasks with this name, or glob" },
	{ "cgroup", 0, OPTION_WORDS, AT(selection.cgroups), "GROUP",
	  "only this cgroup, unit, container or pod, and all below it" },
	{ "device", 'd', OPTION_WORDS, AT(selection.devices), "DEVICE",
	  "only this device: a name, a path or MAJOR,MINOR" },
	{ "cpu", 0, OPTION_LIST, AT(selection.cpus), "CPUS", "only these CPUs, as in 0,2-3" },
	{ "syscall", 0, OPTION_LIST, AT(selection.syscalls), "NAMES",
	  "only these system calls, by name or glob" },
	{ "slower-than", 0, OPTION_DURATION, AT(selection.slower_than_ns), "TIME",
	  "only calls and I/Os that took longer" },
	{ "failed", 0, OPTION_FLAG, AT(selection.failed), NULL,
	  "only calls and I/Os that ended in an error" },
	{ "since", 0, OPTION_TEXT, AT(since), "TIME",
	  "from this long after the start, or from a time like 02:55" },
	{ "until", 0, OPTION_TEXT, AT(until), "TIME", "up to, and without, such a time" },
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

static bool trace_exists(const char *path)
{
	AUTO_VALUE(part_numbers_free) struct part_numbers parts = parts_on_disk(path);

	return parts.all.count || access(path, F_OK) == 0;
}

/* The name that `record --rotate` was given stands for its parts. */
static void add_path(struct reading *reading, const char *path)
{
	AUTO_VALUE(part_numbers_free) struct part_numbers parts = { 0 };

	if (strcmp(path, "-") != 0 && access(path, F_OK) < 0)
		parts = parts_on_disk(path);
	if (!parts.all.count)
		*VECTOR_ADD(reading->paths) = path;
	for (size_t i = 0; i < parts.all.count; i++) {
		AUTO(free) char *part = part_path(path, parts.all.items[i]);

		*VECTOR_ADD(reading->paths) = trace_copy_text(reading->trace, part, strlen(part));
	}
}

static struct source *open_files(struct reading *reading, struct error *err)
{
	const struct read_options *options = reading->options;
	bool by_default = !reading->paths.count;

	if (by_default)
		add_path(reading, DEFAULT_INPUT);
	allow_many_files();
	struct source *source = import_open(reading->trace, &reading->paths, &options->import, err);

	if (!source && by_default && err->code == ENOENT)
		error_append(err, " (name a trace, or make one with ktrail record)");
	return source;
}

static bool has_scope(const struct selection *selection)
{
	return selection->pids.count || selection->devices.count || selection->cgroups.count;
}

static void choose_input(struct read_options *options)
{
	bool exists = trace_exists(DEFAULT_INPUT);

	options->go_live = !exists || live_options_given(&options->live);
	if (!options->go_live)
		message("reading " DEFAULT_INPUT " (to trace now instead, add --live)");
	else if (exists)
		message("tracing live (to read " DEFAULT_INPUT " instead, name it)");
	else
		message("there is no " DEFAULT_INPUT ", so tracing live (to read a file, name it)");
}

bool reading_is_live(struct read_options *options)
{
	if (options->operands.command || options->live.request.all || options->go_live)
		return true;
	if (!options->input_chosen && !options->kernel && !options->inputs.count &&
	    options->operands.words.count <= options->own_operands &&
	    has_scope(&options->selection))
		choose_input(options);
	options->input_chosen = true;
	return options->go_live;
}

/* The kernel applies a scope, descendants included, so it is no longer a filter. */
static struct source *open_live(struct reading *reading, struct error *err)
{
	struct read_options *options = reading->options;
	struct capture_request *request = &options->live.request;
	struct words pids = { 0 };

	if (options->selection.cgroups.count && !request->all && !options->selection.pids.count) {
		request->cgroups = options->selection.cgroups;
		reading->selection.cgroups = (struct words){ 0 };
	} else if (!options->operands.command && !request->all) {
		pids = options->selection.pids;
		reading->selection.pids = (struct words){ 0 };
		request->all = !pids.count && !options->selection.devices.count;
	}
	reading->selection.devices = (struct words){ 0 };
	request->no_descendants = options->no_descendants;
	request->calls = (struct call_choice){ options->selection.syscalls,
					       options->selection.slower_than_ns,
					       options->selection.failed, .reader_filters = true };
	request->stdout_is_taken = (!options->output || !strcmp(options->output, "-")) &&
				   (options->format != FORMAT_TEXT || options->binary_output);
	return live_open(reading->trace, &options->live, options->operands.command, &pids,
			 &options->selection.devices, err);
}

static struct source *open_source(struct reading *reading, struct error *err)
{
	struct read_options *options = reading->options;
	bool live = reading_is_live(options);

	for (size_t i = 0; i < options->inputs.count; i++)
		add_path(reading, options->inputs.items[i]);
	for (size_t i = options->own_operands; i < options->operands.words.count; i++)
		add_path(reading, options->operands.words.items[i]);
	if (live + options->kernel + (reading->paths.count > 0) > 1)
		error_usage(err, "give one input: files, --kernel, or a live scope");
	else if (!live && live_options_given(&options->live))
		error_usage(err, "the options for live input need -- COMMAND, -a or --live");
	else if (live)
		return open_live(reading, err);
	else if (options->kernel)
		return capture_open_buffers(reading->trace, options->import.instance,
					    options->import.raw, err);
	else
		return open_files(reading, err);
	return NULL;
}

static int check_options(const struct read_options *options, struct moment *since,
			 struct moment *until, struct error *err)
{
	if (moment_parse(since, options->since, err) < 0)
		return error_wrap(err, "--since");
	if (moment_parse(until, options->until, err) < 0)
		return error_wrap(err, "--until");
	if (options->selection.descendants && options->no_descendants)
		return error_usage(err, "--descendants and --no-descendants do not go together");
	if (options->selection.descendants && !options->selection.pids.count &&
	    !options->operands.command)
		return error_usage(err, "--descendants needs -p");
	return 0;
}

struct reading *reading_open(struct read_options *options, struct error *err)
{
	AUTO(reading_close) struct reading *reading = NEW(struct reading);
	struct trace *trace = reading->trace = trace_create();
	struct moment since, until;

	trace->on_warning = message_warning;
	reading->options = options;
	patterns_expand(&options->selection.events);
	reading->selection = options->selection;
	reading->style = (struct style){ trace, options->format, options->clock };
	if (check_options(options, &since, &until, err) < 0)
		return NULL;
	reading->source = open_source(reading, err);
	if (!reading->source || moments_select(&since, &until, trace, &reading->selection, err) < 0)
		return NULL;
	reading->stop = options->live.request.stop;
	reading->filtered_input = trace->info.live ? NULL : trace->info.filtered;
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

/* An entry cannot tell how its call will end, so each call is shown once, and whole. */
static void want_whole_calls(struct reading *reading)
{
	for (type_id id = 0; id < BUILTIN_TYPES; id++) {
		const struct event_type *type = trace_type(reading->trace, id);
		bool is_whole = id == RESULT_SYSCALLS || id == RESULT_UNFINISHED ||
				id == RESULT_CALLS || id == RESULT_IOS ||
				(id >= EVENT_FILE_OPEN && id <= EVENT_FILE_SYNC) ||
				id == EVENT_TRACE_LOST;
		type_id event = type->origin ? type->origin->id : id;

		if (is_whole && reading_has_by_default(reading, event))
			pipeline_want(reading->pipeline, id, ALL_FIELDS);
	}
}

void reading_want_events(struct reading *reading)
{
	const struct words *events = &reading->selection.events;

	if (selection_by_outcome(&reading->selection) && !events->count) {
		want_whole_calls(reading);
		return;
	}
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
	if (!reading->begun)
		selector_explain_start(pipeline_selector(reading->pipeline));
	reading->begun = true;
	int more = pipeline_next(reading->pipeline, batch, err);

	if (!reading->trace->info.live && reading->stop && *reading->stop)
		return error_set(err, "interrupted");
	return more;
}

/* A live capture has warned by itself. */
static bool shows_disk_totals(const struct reading *reading)
{
	const struct trace *trace = reading->trace;

	return !trace->info.live &&
	       (reading->describes_trace || trace_type(trace, EVENT_BLOCK_QUEUE)->wanted ||
		trace_type(trace, EVENT_BLOCK_EXTENT)->wanted);
}

int reading_finish(struct reading *reading, struct error *err)
{
	progress_clear();
	if (reading->out && output_finish(reading->out, err) < 0)
		return -1;
	if (reading->begun)
		selector_explain_end(pipeline_selector(reading->pipeline));
	missing_warn(reading->trace);
	if (shows_disk_totals(reading))
		disk_checks_warn(reading->trace);
	if (reading->filtered_input)
		message("this trace holds only what passed %s", reading->filtered_input);
	if (reading->trace->info.growing)
		message("this trace is still being recorded, and was read up to %s",
			wall_text(trace_wall_time(reading->trace, reading->trace->info.end)).text);
	return reading->trace->info.damaged ? STATUS_DAMAGED : STATUS_DONE;
}

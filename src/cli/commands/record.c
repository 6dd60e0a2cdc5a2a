/* ktrail record: the running kernel into a .ktr file. */
#include <unistd.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/live_options.h"
#include "cli/messages.h"
#include "cli/rotation_options.h"
#include "cli/signals.h"
#include "select/patterns.h"
#include "stages/waits/condenser.h"
#include "store/ring.h"

struct record_args {
	struct operands operands;
	struct words events, pids, devices;
	const char *output;
	bool descendants;
	struct words rotate, keep;
	struct ktr_limits limits;
	struct live_options live;
};

#define AT(member) offsetof(struct record_args, member)

static const struct option_row rows[] = {
	{ "event", 'e', OPTION_LIST, AT(events), "EVENTS",
	  "groups, names, globs or system:name (default: syscall,file,block)" },
	{ "pid", 'p', OPTION_LIST, AT(pids), "PID", "trace these processes and their descendants" },
	{ "cgroup", 0, OPTION_WORDS, AT(live.request.cgroups), "GROUP",
	  "trace this cgroup, unit, container or pod, and all below it" },
	{ "descendants", 0, OPTION_FLAG, AT(descendants), NULL,
	  "trace the processes that they start too (the default)" },
	{ "no-descendants", 0, OPTION_FLAG, AT(live.request.no_descendants), NULL,
	  "trace only the threads of the command or of -p" },
	{ "device", 'd', OPTION_WORDS, AT(devices), "DEVICE",
	  "trace all I/O on this device; with a command or -p, only that on it" },
	{ "syscall", 0, OPTION_LIST, AT(live.request.calls.names), "NAMES",
	  "keep only these system calls, and count the others" },
	{ "slower-than", 0, OPTION_DURATION, AT(live.request.calls.slower_than_ns), "TIME",
	  "keep only the calls and waits that take longer, and sum the others" },
	{ "failed", 0, OPTION_FLAG, AT(live.request.calls.failed), NULL,
	  "keep only the calls that fail, and sum the others" },
	{ "output", 'o', OPTION_TEXT, AT(output), "FILE",
	  "the file to write, or - (default: trace.ktr)" },
	{ "ring", 0, OPTION_SIZE, AT(limits.ring_bytes), "SIZE",
	  "keep only this much, in memory; write it on SIGUSR1 and at the end" },
	{ "rotate", 0, OPTION_WORDS, AT(rotate), "SIZE|TIME",
	  "write FILE.000001 and so on, each of about this size or length" },
	{ "keep", 0, OPTION_WORDS, AT(keep), "N|SIZE",
	  "with --rotate, keep the newest N files, or so much in all" },
	{ 0 },
};

struct recording {
	struct record_args *args;
	struct trace *trace;
	struct source *source;
	struct ktr_writer *writer;
	bool sums_waits;
	struct pipeline *pipeline; /* these two only then */
	struct condenser *condenser;
	volatile sig_atomic_t *snapshot_wanted;
};

static int check_usage(const struct record_args *args, struct error *err)
{
	const struct ktr_limits *limits = &args->limits;
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

	if (args->operands.words.count)
		return error_usage(err, "put -- before the command: ktrail record -- %s",
				   args->operands.words.items[0]);
	if (args->descendants && args->live.request.no_descendants)
		return error_usage(err, "--descendants and --no-descendants do not go together");
	if (limits->ring_bytes && ktr_limits_rotate(limits))
		return error_usage(err, "--ring and --rotate do not go together");
	if ((limits->ring_bytes || ktr_limits_rotate(limits)) && !strcmp(args->output, "-"))
		return error_usage(err, "--ring and --rotate need a file, not standard output");
	if (limits->ring_bytes &&
	    (limits->ring_bytes < RING_BYTES_MIN || limits->ring_bytes > memory / 2))
		return error_usage(err, "--ring must be from %s to %s, half this machine's memory",
				   size_text(RING_BYTES_MIN).text, size_text(memory / 2).text);
	return 0;
}

static int state_subscription(struct recording *recording, struct error *err)
{
	const struct record_args *args = recording->args;
	const struct words *stacks = &args->live.request.stacks;
	struct trace *trace = recording->trace;

	for (size_t i = 0; i < args->events.count; i++)
		if (pattern_check(recording->source, args->events.items[i], err) < 0)
			return -1;
	for (size_t i = 0; i < stacks->count; i++)
		if (pattern_check(recording->source, stacks->items[i], err) < 0)
			return -1;
	for (size_t id = 0; id < trace->types.count; id++) {
		struct event_type *type = trace->types.items[id];
		bool named = patterns_match(&args->events, type);

		if (named && type->origin)
			return error_usage(err,
					   "'%s' is worked out when a trace is read; record '%.*s'",
					   type->name, (int)strcspn(type->origin->name, "."),
					   type->origin->name);
		if (named || (!type->origin && patterns_match(stacks, type)) ||
		    (!args->events.count &&
		     capture_takes_by_default(&args->live.request, type->id)))
			type_want(type, ALL_FIELDS);
	}
	return 0;
}

static void describe_progress(const struct recording *recording, struct buffer *line)
{
	struct ktr_progress progress = ktr_writer_progress(recording->writer);
	const struct trace_info *info = &recording->trace->info;

	buffer_printf(line, "%s events", count_text(progress.events).text);
	if (progress.held_events < progress.events)
		buffer_printf(line, " (the last %s kept)", count_text(progress.held_events).text);
	buffer_printf(line, ", %s%s lost, %s", info->gaps_uncounted ? "more than " : "",
		      count_text(info->lost + progress.unstored).text,
		      size_text(progress.bytes).text);
}

/* Snapshots are numbered, and never replace one another. */
static void write_snapshot(struct recording *recording)
{
	AUTO(free) char *path = NULL;
	struct error err;

	if (!recording->args->limits.ring_bytes) {
		message("warning: SIGUSR1 writes a snapshot only with --ring; still recording");
		return;
	}
	for (unsigned number = 1; !path || access(path, F_OK) == 0; number++) {
		free(path);
		path = memory_format("%s.%u", recording->args->output, number);
	}
	if (ktr_writer_snapshot(recording->writer, path, &err) < 0)
		message("warning: no snapshot: %s", err.text);
	else
		message("wrote the ring to %s", path);
}

static int between_batches(struct recording *recording, struct error *err)
{
	if (*recording->snapshot_wanted) {
		*recording->snapshot_wanted = 0;
		write_snapshot(recording);
	}
	if (!recording->pipeline && sweep_if_due(recording->source, recording->writer, err) < 0)
		return -1;
	if (progress_due()) {
		AUTO_VALUE(buffer_free) struct buffer line = { 0 };

		describe_progress(recording, &line);
		progress_show("%s", buffer_string(&line));
	}
	return 0;
}

static void advise_on_loss(const struct trace_info *info)
{
	if (info->gaps_uncounted || info->lost > info->skipped)
		message("warning: to lose less, record fewer events or give a larger --buffer");
	else if (info->gaps)
		message("warning: the kernel skipped its hooks for the lost events; no buffer was "
			"full");
}

/* `batch` may be replaced by the pipeline's own. */
static int next_batch(struct recording *recording, struct batch **batch, struct error *err)
{
	if (!recording->pipeline)
		return source_next(recording->source, *batch, err);
	pipeline_allow_sweeps(recording->pipeline, recording->writer);
	int more = pipeline_next(recording->pipeline, batch, err);

	if (more > 0)
		condenser_run(recording->condenser, *batch);
	return more;
}

static int record_to_end(struct recording *recording, struct error *err)
{
	AUTO(batch_destroy) struct batch *own = batch_create(recording->trace);
	struct batch *batch = own;
	AUTO_VALUE(buffer_free) struct buffer line = { 0 };
	const struct record_args *args = recording->args;
	struct error later;
	int more;

	while ((more = next_batch(recording, &batch, err)) > 0)
		if (ktr_writer_add(recording->writer, batch, err) < 0 ||
		    between_batches(recording, err) < 0)
			return err->code
				       ? error_append(err, " (the chunks before this can be read)")
				       : -1;
	/* What came before a failure of the capture still makes a whole file. */
	if (ktr_writer_finish(recording->writer, more < 0 ? &later : err) < 0 || more < 0)
		return -1;
	describe_progress(recording, &line);
	message("%s in %s%s", buffer_string(&line),
		strcmp(args->output, "-") ? args->output : "standard output",
		ktr_limits_rotate(&args->limits) ? ".*" : "");
	advise_on_loss(&recording->trace->info);
	return 0;
}

static int start(struct recording *recording, struct error *err)
{
	if (!recording->sums_waits)
		return source_start(recording->source, err);
	recording->pipeline = pipeline_create(recording->source, NULL, err);
	if (!recording->pipeline)
		return -1;
	recording->condenser = condenser_create(recording->pipeline, recording->trace,
						recording->args->live.request.calls.slower_than_ns);
	return pipeline_start(recording->pipeline, err);
}

/* The file comes last, so that a recording which cannot begin leaves the one before in place. */
static int record(struct recording *recording, struct error *err)
{
	struct record_args *args = recording->args;

	args->live.request.stdout_is_taken = !strcmp(args->output, "-");
	args->live.request.unattended = !args->live.request.stdout_is_taken;
	recording->snapshot_wanted = signals_catch_snapshot();
	recording->source = live_open(recording->trace, &args->live, args->operands.command,
				      &args->pids, &args->devices, err);
	if (!recording->source || state_subscription(recording, err) < 0 ||
	    start(recording, err) < 0)
		return -1;
	recording->writer = ktr_writer_open(recording->trace, args->output, &args->limits, err);
	return recording->writer ? record_to_end(recording, err) : -1;
}

/* With a command, ktrail's own failure must not be taken for the command's. */
static int exit_status(const struct recording *recording, int own)
{
	int command = recording->source ? capture_command_status(recording->source) : -1;

	if (!recording->args->operands.command || own == STATUS_USAGE)
		return own;
	if (own == STATUS_DONE)
		return MAX(command, 0);
	return command == STATUS_CANNOT_RUN || command == STATUS_NOT_FOUND ? command
									   : STATUS_RECORD_FAILED;
}

/* Whoever names the switches themselves gets all of them. */
static bool wants_waits_summed(const struct record_args *args)
{
	bool waits = false, switches = false;

	for (size_t i = 0; i < args->events.count; i++) {
		waits |= !strcmp(args->events.items[i], "wait");
		switches |= !strncmp(args->events.items[i], "sched", strlen("sched"));
	}
	return args->live.request.calls.slower_than_ns && waits && !switches;
}

static int run(void *data, struct error *err)
{
	struct record_args *args = data;

	if (rotation_options_parse(&args->rotate, &args->keep, &args->limits, err) < 0 ||
	    check_usage(args, err) < 0)
		return -1;
	bool sums_waits = wants_waits_summed(args);

	patterns_expand(&args->events);
	AUTO(trace_destroy) struct trace *trace = trace_create();
	struct recording recording = { args, trace, .sums_waits = sums_waits };

	trace->on_warning = message_warning;
	int status = exit_status(&recording, record(&recording, err) < 0 ? message_error(err) : 0);

	if (recording.writer)
		ktr_writer_destroy(recording.writer);
	if (recording.condenser)
		condenser_destroy(recording.condenser);
	if (recording.pipeline)
		pipeline_destroy(recording.pipeline);
	if (recording.source)
		source_close(recording.source);
	live_options_free(&args->live);
	return status;
}

static const struct command record_command = {
	.name = "record",
	.operands = "(-- COMMAND... | -p PID | -d DEVICE | -a)",
	.about = "trace a command, a process, a disk or the system into trace.ktr",
	.examples = "  ktrail record -- tar czf include.tgz /usr/include\n"
		    "  ktrail record -p 1234 -e syscall,sched --duration 10s\n"
		    "  ktrail record -a -e block --ring 64M\n"
		    "  ktrail record -f 'vfs_*' --args --returns -- cat /etc/hostname\n",
	.order = 10,
	.groups = (const struct option_group[]){ { "Options", rows },
						 { NULL, live_option_rows, AT(live) },
						 { 0 } },
	.args_size = sizeof(struct record_args),
	.defaults = &(const struct record_args){ .output = "trace.ktr" },
	.run = run,
};
REGISTER(commands, record_command);

/* ktrail syscalls: the system calls, one a line, with readable arguments. */
#include "cli/messages.h"
#include "cli/reading.h"
#include "render/call_lines.h"
#include "stages/call_details.h"

struct syscalls_args {
	struct read_options read;
	bool no_decode;
};

static const struct option_row rows[] = {
	{ "no-decode", 0, OPTION_FLAG, offsetof(struct syscalls_args, no_decode), NULL,
	  "live, do not read paths, addresses and argv" },
	{ 0 },
};

/* A filter on calls leaves only calls. */
static bool shows_events(const struct reading *reading)
{
	const struct selection *selection = &reading->options->selection;

	return reading->style.format == FORMAT_TEXT && !selection->where &&
	       !selection->syscalls.count && !selection->slower_than_ns && !selection->failed;
}

static void want(struct reading *reading)
{
	struct pipeline *pipeline = reading->pipeline;

	for (type_id type = RESULT_SYSCALLS; type <= RESULT_UNFINISHED; type++)
		pipeline_want(pipeline, type, type_all_fields(trace_type(reading->trace, type)));
	if (reading->style.format == FORMAT_TEXT)
		pipeline_want_loss(pipeline);
	if (!shows_events(reading))
		return;
	pipeline_want(pipeline, EVENT_SYSCALL_ENTRY, BIT(SYSCALL_NAME) | BIT(SYSCALL_ARG0));
	pipeline_want(pipeline, EVENT_PROCESS_EXEC, ALL_FIELDS);
	pipeline_want(pipeline, EVENT_PROCESS_EXIT, ALL_FIELDS);
	pipeline_want(pipeline, EVENT_SIGNAL_DELIVER, ALL_FIELDS);
}

static int print_all(struct reading *reading, struct error *err)
{
	AUTO(event_lines_destroy) struct event_lines *lines = event_lines_create(&reading->style);
	AUTO(call_lines_destroy)
	struct call_lines *calls = call_lines_create(&reading->style, lines);
	struct buffer *out = &reading->out->buffer;
	struct batch *batch;
	int more;

	event_lines_announce(lines, trace_type(reading->trace, RESULT_SYSCALLS));
	event_lines_heading(lines, out);
	while ((more = reading_next(reading, &batch, err)) > 0) {
		struct batch_walk walk = batch_walk(batch);

		for (uint32_t i; batch_walk_next(&walk, &i);) {
			if (reading->style.format == FORMAT_TEXT)
				call_lines_add(calls, out, batch, i);
			else
				event_lines_add(lines, out, batch, i, i + 1);
			if (output_step(reading->out, err) < 0)
				return -1;
		}
	}
	return more;
}

static void advise(const struct trace *trace)
{
	if (!trace->info.surveyed)
		return;
	if (!trace_type(trace, EVENT_SYSCALL_ENTRY)->total)
		message("this trace has no system calls (record with -e syscall)");
	else if (!trace_is_decoded(trace))
		message("this trace lacks the strings and addresses behind arguments (record with "
			"--decode)");
}

static int run(void *data, struct error *err)
{
	struct syscalls_args *args = data;

	args->read.live.decode_by_default = !args->no_decode;
	AUTO(reading_close) struct reading *reading = reading_open(&args->read, err);

	if (!reading || reading_open_output(reading, NULL, err) < 0)
		return -1;
	want(reading);
	pipeline_allow_sweeps(reading->pipeline, NULL);
	if (pipeline_start(reading->pipeline, err) < 0 || print_all(reading, err) < 0)
		return -1;
	int status = reading_finish(reading, err);

	advise(reading->trace);
	return status;
}

static const struct command syscalls_command = {
	.name = "syscalls",
	.operands = "[INPUT]",
	.about = "the system calls, one a line, with readable arguments",
	.examples = "  ktrail syscalls -- git status\n"
		    "  ktrail syscalls -p 1234 --failed\n"
		    "  ktrail syscalls --where 'path ~ \"/etc/*\"' trace.ktr\n",
	.order = 25,
	.groups =
		(const struct option_group[]){
			OUTPUT_OPTIONS, { NULL, rows }, READ_OPTIONS, { 0 } },
	.args_size = sizeof(struct syscalls_args),
	.run = run,
};
REGISTER(commands, syscalls_command);

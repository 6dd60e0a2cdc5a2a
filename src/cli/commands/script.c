/* ktrail script: runs a Lua script's handlers on the events. */
#include "base/units.h"
#include "cli/function_subscription.h"
#include "cli/messages.h"
#include "cli/saving.h"
#include "cli/script_interrupt.h"
#include "cli/signals.h"

struct script_args {
	struct read_options read;
	struct words args;
	const char *save;
};

static const struct option_row rows[] = {
	{ "arg", 0, OPTION_WORDS, offsetof(struct script_args, args), "WORD",
	  "an argument for the script: VALUE or NAME=VALUE" },
	{ "save", 0, OPTION_TEXT, offsetof(struct script_args, save), "FILE",
	  "record the events, with those that the script emits" },
	{ 0 },
};

static int feed_all(struct reading *reading, struct script *script, struct error *err)
{
	struct batch *batch;
	int more = 1;

	while (script_goes_on(script) && more > 0) {
		if (!reading->trace->info.live && *reading->stop)
			return 0;
		more = reading_next(reading, &batch, err);
		if (more > 0 && script_feed(script, batch, err) < 0)
			return -1;
	}
	return more < 0 ? -1 : 0;
}

/* A script's other handlers may be all that this run is for, so this only warns. */
static void follow_function_subscription(struct reading *reading)
{
	const struct pipeline *pipeline = reading->pipeline;
	bool returns = pipeline_delivers(pipeline, RESULT_CALLS) ||
		       pipeline_delivers(pipeline, EVENT_FUNC_RETURN);
	struct error lack = { 0 };

	if (function_subscription_apply(reading, pipeline_delivers(pipeline, EVENT_FUNC_ENTRY),
					returns, &lack) < 0)
		message_warning(lack.text);
}

static int run_script(struct reading *reading, struct script *script, bool *started,
		      struct error *err)
{
	if (script_load(script, err) < 0)
		return -1;
	if (!script_goes_on(script))
		return 0;
	follow_function_subscription(reading);
	if (pipeline_start(reading->pipeline, err) < 0)
		return -1;
	*started = true;
	if (script_begin(script, err) < 0 || feed_all(reading, script, err) < 0)
		return -1;
	bool cut_short = !reading->trace->info.live && *reading->stop && script_goes_on(script);

	script_interrupt_renew();
	if (script_end(script, err) < 0)
		return -1;
	if (cut_short)
		return error_set(err, "interrupted: the script saw only a part of the trace");
	if (script_skipped(script))
		message("warning: %s events were lost because the script was behind when it was "
			"stopped, so the answer is incomplete",
			count_text(script_skipped(script)).text);
	return 0;
}

static int report_failure(struct reading *reading, struct script *script, const struct error *err)
{
	struct error later;

	if (!reading->out->temporary)
		output_flush(reading->out, &later);
	int status = message_error(err);

	for (const char *line = script_traceback(script); *line; line += *line == '\n') {
		line += *line == '\t';
		int length = (int)strcspn(line, "\n");

		message("  from %.*s", length, line);
		line += length;
	}
	return status;
}

static int run(void *data, struct error *err)
{
	struct script_args *args = data;

	if (!args->read.operands.words.count)
		return error_usage(err, "name a script (see ktrail script --help)");
	args->read.own_operands = 1;
	AUTO(reading_close) struct reading *reading = reading_open(&args->read, err);
	AUTO_VALUE(saving_close) struct saving saving = { 0 };
	struct error later;
	bool started = false;

	if (!reading || reading_open_output(reading, NULL, err) < 0 ||
	    (args->save && saving_open(&saving, reading, args->save, err) < 0))
		return -1;
	const struct script_setting setting = {
		.path = args->read.operands.words.items[0],
		.args = args->args,
		.source = reading->source,
		.pipeline = reading->pipeline,
		.selection = &reading->selection,
		.out = reading->out,
		.errors = stderr,
		.style = &reading->style,
		.writer = saving.writer,
	};
	AUTO(script_destroy) struct script *script = script_create(&setting);

	reading->stop = signals_catch_stop();
	script_interrupt_attach(script);
	int result = run_script(reading, script, &started, err);

	script_interrupt_attach(NULL);
	/* A live capture cannot be had again, so it is kept whatever became of the script. */
	if (result < 0 && started && reading->trace->info.live)
		saving_finish(&saving, &later);
	if (result < 0)
		return report_failure(reading, script, err);
	if (started && saving_finish(&saving, err) < 0)
		return -1;
	int status = reading_finish(reading, err);

	return status >= 0 && script_status(script) ? script_status(script) : status;
}

static const struct command script_command = {
	.name = "script",
	.operands = "SCRIPT.lua [INPUT]",
	.about = "run a Lua script's handlers on the events",
	.examples = "  ktrail script countall.lua trace.ktr\n"
		    "  ktrail script topfile.lua --arg comm=cc1 -- make\n"
		    "  ktrail script marks.lua --save marked.ktr trace.ktr\n",
	.order = 70,
	.groups =
		(const struct option_group[]){
			{ NULL, rows }, OUTPUT_OPTIONS, READ_OPTIONS, { 0 } },
	.args_size = sizeof(struct script_args),
	.run = run,
};
REGISTER(commands, script_command);

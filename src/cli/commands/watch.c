/* ktrail watch: waits for a condition, then shows its cause and the events before it. */
#include "base/units.h"
#include "cli/function_subscription.h"
#include "cli/messages.h"
#include "cli/saving.h"
#include "cli/watch_hit.h"

struct watch_args {
	struct read_options read;
	const char *when, *save;
	uint64_t last, count, keep;
	int64_t after_ns;
	bool why;
};

#define AT(member) offsetof(struct watch_args, member)

static const struct option_row rows[] = {
	{ "when", 0, OPTION_TEXT, AT(when), "CONDITION", "as in 'ios.q2c > 1s'" },
	{ "why", 0, OPTION_FLAG, AT(why), NULL, "explain each hit, as ktrail why does" },
	{ "last", 0, OPTION_NUMBER, AT(last), "N", "events to show before a hit (default: 15)" },
	{ "count", 0, OPTION_NUMBER, AT(count), "N",
	  "stop after this many hits; 0 never (default: 1)" },
	{ "save", 0, OPTION_TEXT, AT(save), "FILE",
	  "write the history of the hits as a recording; to FOLDER/, one for each" },
	{ "keep", 0, OPTION_NUMBER, AT(keep), "N", "with --save FOLDER/, keep the newest N" },
	{ "after", 0, OPTION_OFFSET, AT(after_ns), "TIME", "save this much more after each hit" },
	{ 0 },
};

static bool saves_to_folder(const struct watch_args *args)
{
	return args->save && *args->save && args->save[strlen(args->save) - 1] == '/';
}

static void tell_saved(const char *path)
{
	message("saved %s", path);
}

static int check_args(const struct watch_args *args, struct error *err)
{
	if (!args->when)
		return error_usage(err, "say what to watch for, as in --when 'ios.q2c > 1s'");
	if (args->last > TRIGGER_LAST_MAX)
		return error_usage(err, "--last: the limit is %s (record --ring keeps more)",
				   count_text(TRIGGER_LAST_MAX).text);
	if (args->keep && !saves_to_folder(args))
		return error_usage(err, "--keep needs --save FOLDER/");
	if (args->why && args->read.format == FORMAT_CSV)
		return error_usage(err, "--why needs --format text or json");
	if (args->after_ns && !args->save)
		return error_usage(err, "--after needs --save FILE");
	return 0;
}

static uint64_t usual_events(const struct reading *reading)
{
	uint64_t events = 0;

	for (type_id type = 0; type < RESULT_SYSCALLS; type++)
		events |= reading_has_by_default(reading, type) ? BIT(type) : 0;
	return events;
}

/* Counts the hits in `hit->number`. */
static int watch(struct reading *reading, struct trigger *trigger, const struct watch_args *args,
		 struct hit *hit, struct error *err)
{
	AUTO(event_lines_destroy) struct event_lines *lines = event_lines_create(&reading->style);
	AUTO(hit_explainer_destroy)
	struct hit_explainer *explainer = args->why ? hit_explainer_create(reading) : NULL;
	const struct hit_printer printer = { reading, lines, args->when, explainer };
	bool returns =
		trigger_tries(trigger, RESULT_CALLS) || trigger_tries(trigger, EVENT_FUNC_RETURN);
	struct batch *batch;
	int more = 0;

	if (function_subscription_apply(reading, trigger_tries(trigger, EVENT_FUNC_ENTRY), returns,
					err) < 0 ||
	    pipeline_start(reading->pipeline, err) < 0)
		return -1;
	hit_print_heading(&printer, trigger);
	while (!trigger_done(trigger) && (more = reading_next(reading, &batch, err)) > 0) {
		if (explainer)
			hit_explainer_feed(explainer, batch);
		if (trigger_feed(trigger, batch, err) < 0)
			return -1;
		while (trigger_next_hit(trigger, hit))
			if (hit_print(&printer, hit, err) < 0)
				return -1;
		if (reading->trace->info.live && !hit->number && progress_due())
			progress_show("watching; no hit yet");
		else if (hit->number)
			progress_clear();
	}
	return more < 0 ? -1 : 0;
}

static int run(void *data, struct error *err)
{
	struct watch_args *args = data;

	if (check_args(args, err) < 0)
		return -1;
	if (args->why && reading_is_live(&args->read))
		live_options_for_why(&args->read.live);
	AUTO(reading_close) struct reading *reading = reading_open(&args->read, err);
	AUTO_VALUE(saving_close) struct saving saving = { 0 };
	struct hit_files files = { args->save, args->keep, tell_saved };
	struct hit hit = { 0 };

	if (!reading || reading_open_output(reading, NULL, err) < 0)
		return -1;
	if (saves_to_folder(args)
		    ? hit_files_prepare(&files, err) < 0
		    : args->save && saving_open(&saving, reading, args->save, err) < 0)
		return -1;
	const struct trigger_setting setting = {
		.condition = args->when,
		.last = args->last,
		.count = args->count,
		.source = reading->source,
		.pipeline = reading->pipeline,
		.selection = &reading->selection,
		.usual_events = usual_events(reading),
		.writer = saving.writer,
		.files = saves_to_folder(args) ? &files : NULL,
		.after_ns = args->after_ns,
	};
	AUTO(trigger_destroy) struct trigger *trigger = trigger_create(&setting, err);

	pipeline_allow_sweeps(reading->pipeline, saving.writer);
	if (!trigger || watch(reading, trigger, args, &hit, err) < 0 ||
	    trigger_finish(trigger, err) < 0 || (hit.number && saving_finish(&saving, err) < 0))
		return -1;
	int status = reading_finish(reading, err);

	if (status < 0 || hit.number)
		return status;
	message("no hit: the input ended and nothing met the condition%s",
		args->save ? ", so nothing was saved" : "");
	return status == STATUS_DONE ? STATUS_NO_HIT : status;
}

static const struct command watch_command = {
	.name = "watch",
	.operands = "--when CONDITION [INPUT]",
	.about = "wait for something rare, and show what led to it",
	.examples = "  ktrail watch -p 1234 --when 'syscalls.duration > 200ms' --why\n"
		    "  ktrail watch --when 'ios.q2c > 1s' --live -d /dev/sda\n"
		    "  ktrail watch --when 'ios.error != 0' -a --save failed.ktr --after 2s\n"
		    "  ktrail watch --when 'syscalls.duration > 100ms' --count 5 trace.ktr\n",
	.order = 50,
	.groups =
		(const struct option_group[]){
			{ NULL, rows }, OUTPUT_OPTIONS, READ_OPTIONS, { 0 } },
	.args_size = sizeof(struct watch_args),
	.defaults = &(const struct watch_args){ .last = 15, .count = 1 },
	.run = run,
};
REGISTER(commands, watch_command);

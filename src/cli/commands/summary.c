/* ktrail summary: where the time went. */
#include "cli/answering.h"
#include "event/wakeup.h"
#include "render/answer_tables.h"
#include "select/patterns.h"

#define TEXT_ROWS 10

struct summary_args {
	struct answer_args answer;
	struct words sections;
};

static const struct option_row rows[] = {
	{ "section", 0, OPTION_LIST, offsetof(struct summary_args, sections), "NAMES",
	  "only these sections, such as syscalls, tasks or files" },
	{ "top", 0, OPTION_NUMBER, offsetof(struct summary_args, answer.top), "N",
	  "rows in each section (default: 10 on standard output as text, else all)" },
	{ "interval", 0, OPTION_DURATION, offsetof(struct summary_args, answer.interval_ns), "TIME",
	  "with one --section: a table for each stretch of this length" },
	{ 0 },
};

/* What the input lacks is not asked for: live it would be captured, and its stage takes time. */
static bool offers(const void *context, type_id event)
{
	const struct reading *reading = context;
	const struct trace *trace = reading->trace;
	const struct words *patterns = &reading->selection.events;

	if (trace->info.surveyed && event == EVENT_SCHED_SWITCH)
		return trace_has_scheduling(trace);
	if (trace->info.surveyed)
		return trace_type(trace, event)->total || event == EVENT_SYSCALL_ENTRY;
	if (!patterns->count)
		return reading_has_by_default(reading, event);
	return !type_is_block(event) ||
	       patterns_match(patterns, trace_type(trace, EVENT_BLOCK_QUEUE)) ||
	       patterns_match(patterns, trace_type(trace, RESULT_IOS));
}

static int print_summary(struct summary_args *args, struct error *err)
{
	AUTO(reading_close) struct reading *reading = reading_open(&args->answer.read, err);
	AUTO_VALUE(summary_free) struct summary summary = { 0 };
	struct batch *batch;
	int more;

	if (!reading || reading_open_output(reading, NULL, err) < 0)
		return -1;
	struct answer_options options = answer_options_for(reading, &args->answer);

	if (!args->sections.count) {
		options.offers = offers;
		options.context = reading;
	}
	summary_open(&summary, &options, &args->sections);
	while ((more = reading_next(reading, &batch, err)) > 0)
		summary_add(&summary, batch);
	if (more < 0)
		return -1;
	summary_finish(&summary);
	if (summary_print(reading->out, &reading->style, &summary,
			  rows_to_show(&args->answer, TEXT_ROWS), err) < 0)
		return -1;
	for (size_t i = 0; i < summary.sections.count; i++)
		tell_notes(&summary.sections.items[i]->notes);
	return reading_finish(reading, err);
}

static int run(void *data, struct error *err)
{
	struct summary_args *args = data;
	const struct presentation by_interval = { "summary", 2 * TEXT_ROWS, .with_section = true };

	if (check_section_names(&args->sections, NULL, err) < 0)
		return -1;
	if (args->answer.interval_ns && args->sections.count != 1)
		return error_usage(err, "--interval needs one --section, such as syscalls");
	if (args->answer.interval_ns)
		return answer_command(&args->answer, args->sections.items[0], &by_interval, err);
	return print_summary(args, err);
}

static const struct command summary_command = {
	.name = "summary",
	.operands = "[INPUT]",
	.about = "where the time went: calls, tasks, files, disks",
	.examples = "  ktrail summary\n"
		    "  ktrail summary --comm postgres --since 2s --until 3s\n"
		    "  ktrail summary -- make\n"
		    "  ktrail summary -a --section syscalls --interval 1s\n",
	.order = 20,
	.groups = (const struct option_group[]){ OUTPUT_OPTIONS,
						 { NULL, rows },
						 { NULL, by_option_rows },
						 READ_OPTIONS,
						 { 0 } },
	.args_size = sizeof(struct summary_args),
	.defaults = &(const struct summary_args){ { ANSWER_DEFAULTS } },
	.run = run,
};
REGISTER(commands, summary_command);

/* ktrail summary: where the time went. */
#include "answers/summary.h"
#include "cli/reading.h"
#include "render/summary_tables.h"
#include "select/patterns.h"

#define TEXT_ROWS 10

struct summary_args {
	struct read_options read;
	uint64_t top;
};

static const struct option_row rows[] = {
	{ "top", 0, OPTION_NUMBER, offsetof(struct summary_args, top), "N",
	  "rows in each section (default: 10 on standard output as text, else all)" },
	{ 0 },
};

static bool may_ask_for(const void *context, type_id type)
{
	const struct reading *reading = context;

	return reading->selection.events.count || reading_has_by_default(reading, type);
}

static bool may_have_disks(const struct reading *reading)
{
	const struct trace *trace = reading->trace;

	if (trace->info.surveyed)
		return trace_type(trace, EVENT_BLOCK_QUEUE)->total ||
		       trace_type(trace, EVENT_BLOCK_ISSUE)->total;
	if (reading->selection.events.count)
		return patterns_match(&reading->selection.events,
				      trace_type(trace, EVENT_BLOCK_QUEUE)) ||
		       patterns_match(&reading->selection.events, trace_type(trace, RESULT_IOS));
	return reading_has_by_default(reading, EVENT_BLOCK_QUEUE);
}

static int run(void *data, struct error *err)
{
	struct summary_args *args = data;
	AUTO(reading_close) struct reading *reading = reading_open(&args->read, err);
	AUTO_VALUE(summary_free) struct summary summary = { 0 };
	bool brief = args->read.format == FORMAT_TEXT && !args->read.output;
	struct batch *batch;
	int more;

	if (!reading || reading_open_output(reading, NULL, err) < 0)
		return -1;
	summary.slowest_count = args->top ? MIN(args->top, UINT32_MAX) : TEXT_ROWS;
	summary_want(reading->pipeline, may_ask_for, reading);
	if (may_have_disks(reading))
		summary_want_disks(&summary, reading->pipeline, reading->trace);
	while ((more = reading_next(reading, &batch, err)) > 0)
		summary_add(&summary, batch);
	if (more < 0)
		return -1;
	summary_finish(&summary);
	if (summary_print(reading->out, &reading->style, &summary,
			  args->top ? args->top
			  : brief   ? TEXT_ROWS
				    : SIZE_MAX,
			  err) < 0)
		return -1;
	return reading_finish(reading, err);
}

static const struct command summary_command = {
	.name = "summary",
	.operands = "[INPUT]",
	.about = "where the time went: calls, tasks, files, disks",
	.examples = "  ktrail summary\n"
		    "  ktrail summary --comm postgres --since 2s --until 3s\n"
		    "  ktrail summary -- make\n",
	.order = 20,
	.groups =
		(const struct option_group[]){
			OUTPUT_OPTIONS, { NULL, rows }, READ_OPTIONS, { 0 } },
	.args_size = sizeof(struct summary_args),
	.run = run,
};
REGISTER(commands, summary_command);

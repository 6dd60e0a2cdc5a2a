/* ktrail report: the events, one a line. */
#include "cli/messages.h"
#include "cli/reading.h"
#include "render/call_tree.h"
#include "render/event_lines.h"
#include "stages/call_details.h"

/* Lines between two looks at the output, which then stays in the cache. */
#define LINES_PER_STEP 256

struct report_args {
	struct read_options read;
	bool tree;
};

static const struct option_row rows[] = {
	{ "tree", 0, OPTION_FLAG, offsetof(struct report_args, tree), NULL,
	  "indent kernel functions as a call tree" },
	{ 0 },
};

static void print_heading(struct reading *reading, struct event_lines *lines)
{
	const struct trace *trace = reading->trace;

	for (size_t id = 0; id < trace->types.count; id++) {
		const struct event_type *type = trace->types.items[id];

		if (pipeline_delivers(reading->pipeline, type->id) &&
		    (type->total || type->origin || !trace->info.surveyed))
			event_lines_announce(lines, type);
	}
	event_lines_heading(lines, &reading->out->buffer);
}

static int print_batch(struct reading *reading, struct event_lines *lines, struct call_tree *tree,
		       const struct batch *batch, struct error *err)
{
	struct buffer *out = &reading->out->buffer;
	struct batch_walk walk = batch_walk(batch);
	bool mixed = batch->first_result && batch->first_result < batch->count;

	for (uint32_t i = 0; mixed && batch_walk_next(&walk, &i);) {
		event_lines_add(lines, out, batch, i, i + 1);
		if (output_step(reading->out, err) < 0)
			return -1;
	}
	for (uint32_t i = 0; !mixed && i < batch->count; i += LINES_PER_STEP) {
		uint32_t end = MIN(i + LINES_PER_STEP, batch->count);

		if (tree)
			call_tree_add(tree, out, batch, i, end);
		else
			event_lines_add(lines, out, batch, i, end);
		if (output_step(reading->out, err) < 0)
			return -1;
	}
	return 0;
}

static void explain_flat_tree(const struct reading *reading, bool any_functions)
{
	const struct trace *trace = reading->trace;
	bool shown = pipeline_delivers(reading->pipeline, EVENT_FUNC_ENTRY);

	if (any_functions || trace_type(trace, EVENT_FUNC_ENTRY)->total ||
	    (!shown && !trace->info.surveyed && !trace->info.live)) {
		if (!shown)
			message("warning: --tree nests the entries of kernel functions, and the "
				"filters leave all of those out");
		return;
	}
	message("warning: --tree nests kernel functions, and there are none (record them with -f "
		"FUNCTIONS --returns)");
}

static int run(void *data, struct error *err)
{
	struct report_args *args = data;
	AUTO(reading_close) struct reading *reading = reading_open(&args->read, err);
	bool any_functions = false;
	struct batch *batch;
	int more;

	if (!reading || reading_open_output(reading, NULL, err) < 0)
		return -1;
	reading_want_events(reading);
	for (type_id type = RESULT_SYSCALLS; type <= RESULT_UNFINISHED; type++)
		if (pipeline_delivers(reading->pipeline, type))
			trace_want(reading->trace, type, CALL_DETAIL_FIELDS);
	if (args->tree)
		call_tree_want(reading->trace);
	else
		pipeline_allow_sweeps(reading->pipeline, NULL);
	AUTO(event_lines_destroy) struct event_lines *lines = event_lines_create(&reading->style);
	AUTO(call_tree_destroy) struct call_tree *tree = NULL;

	if (args->tree && reading->style.format == FORMAT_TEXT)
		tree = call_tree_create(lines, &reading->style);
	if (pipeline_start(reading->pipeline, err) < 0)
		return -1;
	print_heading(reading, lines);
	while ((more = reading_next(reading, &batch, err)) > 0) {
		if (batch_has(batch, EVENT_FUNC_ENTRY) || batch_has(batch, EVENT_FUNC_RETURN))
			any_functions = true;
		if (print_batch(reading, lines, tree, batch, err) < 0)
			return -1;
	}
	if (tree)
		call_tree_finish(tree, &reading->out->buffer);
	if (args->tree && more == 0)
		explain_flat_tree(reading, any_functions);
	return more < 0 ? -1 : reading_finish(reading, err);
}

static const struct command report_command = {
	.name = "report",
	.operands = "[INPUT]",
	.about = "the events, one a line",
	.examples = "  ktrail report -e file.open --where 'ret < 0'\n"
		    "  ktrail report -e syscalls --where 'duration > 10ms'\n"
		    "  ktrail report --since 1.5s --until 1.6s --comm postgres\n",
	.order = 30,
	.groups =
		(const struct option_group[]){
			OUTPUT_OPTIONS, { NULL, rows }, READ_OPTIONS, { 0 } },
	.args_size = sizeof(struct report_args),
	.run = run,
};
REGISTER(commands, report_command);

/* ktrail info: what a trace holds, and whether it is whole. */
#include "cli/reading.h"
#include "render/trace_facts.h"

/* A larger file is judged by its index, since reading it through takes more than a moment. */
#define VERIFIED_BYTES_MAX (32 << 20)
#define VERIFIED_EVENTS_MAX 5000000

struct info_args {
	struct read_options read;
	bool verify;
};

static const struct option_row rows[] = {
	{ "verify", 0, OPTION_FLAG, offsetof(struct info_args, verify), NULL,
	  "check every chunk, also of a large .ktr file" },
	{ 0 },
};

static int count_events(struct reading *reading, struct error *err)
{
	struct trace *trace = reading->trace;
	struct batch *batch;
	int more;

	trace->info.surveyed = false;
	trace->info.lost = trace->info.gaps = trace->info.gaps_uncounted = 0;
	for (size_t id = 0; id < trace->types.count; id++)
		trace->types.items[id]->total = 0;
	reading_want_events(reading);
	while ((more = reading_next(reading, &batch, err)) > 0)
		for (uint32_t i = 0; i < batch->count; i++)
			trace_type(trace, batch->type[i])->total++;
	return more;
}

static int run(void *data, struct error *err)
{
	struct info_args *args = data;
	AUTO(reading_close) struct reading *reading = reading_open(&args->read, err);

	if (!reading || reading_open_output(reading, NULL, err) < 0)
		return -1;
	const struct trace_info *info = &reading->trace->info;
	bool small = info->bytes <= VERIFIED_BYTES_MAX &&
		     trace_facts_events(reading->trace) <= VERIFIED_EVENTS_MAX;
	bool verified = args->verify || !info->surveyed || small ||
			!selection_is_empty(&reading->selection);

	if (verified && count_events(reading, err) < 0)
		return -1;
	reading->filtered_input = NULL;
	reading->describes_trace = true;
	trace_facts_print(&reading->out->buffer, &reading->style, verified);
	return reading_finish(reading, err);
}

static const struct command info_command = {
	.name = "info",
	.operands = "[INPUT]",
	.about = "what a trace holds, and whether it is whole",
	.order = 35,
	.groups =
		(const struct option_group[]){
			OUTPUT_OPTIONS, { NULL, rows }, READ_OPTIONS, { 0 } },
	.args_size = sizeof(struct info_args),
	.run = run,
};
REGISTER(commands, info_command);

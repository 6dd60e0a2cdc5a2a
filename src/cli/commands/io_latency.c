/* ktrail io latency: btt's phases for each device and layer, with percentiles and a histogram. */
#include "base/units.h"
#include "cli/answering.h"
#include "render/latency_tables.h"
#include "stages/block/follow.h"

static void note_unmatched(struct answer *latency, const struct block_stage *block)
{
	uint64_t events = block ? block_unmatched_events(block) : 0;

	if (events)
		answer_note(latency, "unmatched: %s %s of I/O whose beginning is not in the trace",
			    count_text(events).text, events == 1 ? "event" : "events");
}

static int run(void *data, struct error *err)
{
	AUTO(reading_close) struct reading *reading = reading_open(data, err);
	struct batch *batch;
	int more;

	if (!reading || reading_open_output(reading, NULL, err) < 0)
		return -1;
	const struct answer_options options = { reading->pipeline, reading->trace };
	AUTO(answer_destroy) struct answer *disks = answer_create(question_find("disks"), &options);
	AUTO(answer_destroy)
	struct answer *latency = answer_create(question_find("latency"), &options);

	while ((more = reading_next(reading, &batch, err)) > 0) {
		answer_add(disks, batch);
		answer_add(latency, batch);
	}
	answer_finish(disks);
	answer_finish(latency);
	if (more < 0 || latency_print(reading->out, &reading->style, disks, latency, err) < 0 ||
	    output_flush(reading->out, err) < 0)
		return -1;
	if (!disks->rows.count)
		latency->question->if_empty(latency);
	note_unmatched(latency, block_stage_of(reading->pipeline));
	tell_notes(&latency->notes);
	return reading_finish(reading, err);
}

static const struct command io_latency_command = {
	.name = "io latency",
	.operands = "[INPUT]",
	.about = "where I/O spends its time, for each device and layer",
	.examples = "  ktrail io latency --where 'op == \"read\"'\n"
		    "  ktrail io latency --live -d nvme0n1 --duration 10s\n",
	.order = 51,
	.groups = (const struct option_group[]){ OUTPUT_OPTIONS, READ_OPTIONS, { 0 } },
	.args_size = sizeof(struct read_options),
	.run = run,
};
REGISTER(commands, io_latency_command);

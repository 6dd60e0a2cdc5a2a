/* ktrail io count: block events and their bytes, by device, action and direction. */
#include "cli/answering.h"

static int run(void *args, struct error *err)
{
	return answer_command(args, "io_counts", &(struct presentation){ 0 }, err);
}

static const struct command io_count_command = {
	.name = "io count",
	.operands = "[INPUT]",
	.about = "block events and their KiB, by device, action and direction",
	.examples = "  ktrail io count sda.blktrace.*\n"
		    "  ktrail io count --live -d /var --duration 10s\n",
	.order = 50,
	.groups = (const struct option_group[]){ OUTPUT_OPTIONS, READ_OPTIONS, { 0 } },
	.args_size = sizeof(struct answer_args),
	.run = run,
};
REGISTER(commands, io_count_command);

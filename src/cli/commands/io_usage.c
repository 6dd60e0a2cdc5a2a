/* ktrail io top and io files: the bytes that were queued, by owner or by file. */
#include "cli/answering.h"

/* Scripts take the bytes from the end of a line of CSV. */
static int run_top(void *args, struct error *err)
{
	const struct presentation how = { "io top", .text_rows = 20, .ticks_when_live = true,
					  .short_csv = true };

	return answer_command(args, "owners", &how, err);
}

static int run_files(void *args, struct error *err)
{
	return answer_command(args, "io_files", &(struct presentation){ "io files" }, err);
}

static const struct answer_args defaults = { ANSWER_DEFAULTS };

static const struct command io_top_command = {
	.name = "io top",
	.operands = "[INPUT]",
	.about = "who reads and writes the disks, with writeback charged to the writer",
	.examples = "  ktrail io top -a\n"
		    "  ktrail io top -a --by cgroup\n"
		    "  ktrail io top --interval 1s --format json\n",
	.order = 52,
	.groups = (const struct option_group[]){ OUTPUT_OPTIONS,
						 { NULL, interval_option_rows },
						 { NULL, by_option_rows },
						 READ_OPTIONS,
						 { 0 } },
	.args_size = sizeof(struct answer_args),
	.defaults = &defaults,
	.run = run_top,
};
REGISTER(commands, io_top_command);

static const struct command io_files_command = {
	.name = "io files",
	.operands = "[INPUT]",
	.about = "bytes read from and written to the disks, by file",
	.examples = "  ktrail io files --comm postgres\n"
		    "  ktrail io files --sync -- make\n",
	.order = 53,
	.groups =
		(const struct option_group[]){
			OUTPUT_OPTIONS, { NULL, interval_option_rows }, READ_OPTIONS, { 0 } },
	.args_size = sizeof(struct answer_args),
	.defaults = &defaults,
	.run = run_files,
};
REGISTER(commands, io_files_command);

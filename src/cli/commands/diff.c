/* ktrail diff: what changed between two traces. */
#include "cli/answering.h"
#include "cli/messages.h"
#include "render/diff_tables.h"
#include "select/patterns.h"

#define TEXT_ROWS 15

struct diff_args {
	struct answer_args answer;
	struct words sections;
	enum diff_basis basis;
};

static const struct option_row rows[] = {
	{ "per", 0, OPTION_CHOICE, offsetof(struct diff_args, basis), NULL,
	  "compare totals of one run each, or rates",
	  (const char *const[]){ "auto", "run", "second", NULL } },
	{ "section", 0, OPTION_LIST, offsetof(struct diff_args, sections), "NAMES",
	  "only these sections, such as syscalls, files or disks" },
	{ "top", 0, OPTION_NUMBER, offsetof(struct diff_args, answer.top), "N",
	  "the N largest changes, also those within noise; 0 is all" },
	{ 0 },
};

static int check_args(const struct diff_args *args, struct error *err)
{
	const struct operands *operands = &args->answer.read.operands;

	if (operands->words.count != 2 || operands->command)
		return error_usage(err, "diff needs two traces, BEFORE and AFTER (a folder stands "
					"for the files of one)");
	if (!strcmp(operands->words.items[0], "-") && !strcmp(operands->words.items[1], "-"))
		return error_usage(err, "only one trace can come from standard input");
	return check_section_names(&args->sections, diff_compares, err);
}

/* `options` is a copy, which is narrowed to one input. */
static struct reading *open_side(struct read_options *options, size_t operand, struct error *err)
{
	options->operands.words = (struct words){ &options->operands.words.items[operand], 1 };
	return reading_open(options, err);
}

static int read_side(struct diff_side *side, struct reading *reading, const struct words *sections,
		     struct error *err)
{
	struct batch *batch;
	int more;

	side->name = reading->options->operands.words.items[0];
	side->trace = reading->trace;
	diff_side_open(side, reading->pipeline, sections);
	while ((more = reading_next(reading, &batch, err)) > 0)
		diff_side_add(side, batch);
	if (more < 0)
		return -1;
	diff_side_finish(side, &reading->selection);
	return 0;
}

static int run(void *data, struct error *err)
{
	struct diff_args *args = data;

	/* Before the copies, which share its lists. */
	patterns_expand(&args->answer.read.selection.events);
	struct read_options options[] = { args->answer.read, args->answer.read };

	if (check_args(args, err) < 0)
		return -1;
	AUTO(reading_close) struct reading *before = open_side(&options[0], 0, err);
	AUTO(reading_close) struct reading *after = before ? open_side(&options[1], 1, err) : NULL;
	AUTO_VALUE(diff_free) struct diff diff = { 0 };

	if (!after || reading_check_output(before, args->answer.read.output, err) < 0 ||
	    read_side(&diff.before, before, &args->sections, err) < 0 ||
	    reading_open_output(after, NULL, err) < 0 ||
	    read_side(&diff.after, after, &args->sections, err) < 0)
		return -1;
	diff_compare(&diff, args->basis);
	if (diff_print(after->out, &after->style, &diff, rows_to_show(&args->answer, TEXT_ROWS),
		       args->answer.top != TOP_UNSET, err) < 0)
		return -1;
	tell_notes(&diff.notes);
	int earlier = reading_finish(before, err), later = reading_finish(after, err);

	return earlier < 0 || later < 0 ? -1 : MAX(earlier, later);
}

static const struct command diff_command = {
	.name = "diff",
	.operands = "BEFORE AFTER",
	.about = "what changed between two traces, the largest effect on time first",
	.examples = "  ktrail diff before.ktr after.ktr\n"
		    "  ktrail diff monday/ tuesday/ --comm postgres --section files,disks\n",
	.order = 25,
	.groups = (const struct option_group[]){ OUTPUT_OPTIONS,
						 { NULL, rows },
						 { "Selection, in both traces",
						   selection_option_rows },
						 { 0 } },
	.args_size = sizeof(struct diff_args),
	.defaults = &(const struct diff_args){ { ANSWER_DEFAULTS } },
	.run = run,
};
REGISTER(commands, diff_command);

/* ktrail why: where the wall time went, and because of whom. */
#include "answers/why/why.h"
#include "base/units.h"
#include "cli/answering.h"
#include "cli/messages.h"
#include "render/why_rows.h"
#include "render/why_text.h"

#define TEXT_SUBJECTS 5
#define SLOWEST_MAX 1000000
#define SLOWEST_UNSET UINT64_MAX

struct why_args {
	struct answer_args answer;
	uint64_t slowest;
	bool busy;
};

#define AT(member) offsetof(struct why_args, member)

static const struct option_row rows[] = {
	{ "slowest", 0, OPTION_NUMBER, AT(slowest), "N", "explain the N slowest system calls" },
	{ "busy", 0, OPTION_FLAG, AT(busy), NULL,
	  "leave out calls that waited for something to do" },
	{ "top", 0, OPTION_NUMBER, AT(answer.top), "N",
	  "threads or calls to explain (default: 5 on standard output as text, else all)" },
	{ 0 },
};

struct why_printer {
	struct reading *reading;
	struct why *why;
	enum grouping_key by;
	struct table *table; /* NULL for text */
	uint64_t printed;
};

static int print_subjects(struct why_printer *printer, const struct subjects *subjects, size_t most,
			  struct error *err)
{
	struct output *out = printer->reading->out;

	for (size_t i = 0; i < MIN(subjects->all.count, most); i++) {
		const struct subject *subject = &subjects->all.items[i];
		struct explanation *explanation = why_explain(printer->why, subject, printer->by);

		if (printer->table) {
			why_add_rows(printer->table, ++printer->printed, subject, explanation);
		} else {
			buffer_add_string(&out->buffer, printer->printed++ ? "\n" : "");
			why_condense(explanation, subject, printer->by);
			why_add_paragraph(&out->buffer, &printer->reading->style, subject,
					  explanation);
		}
		if (output_step(out, err) < 0)
			return -1;
	}
	return 0;
}

static int print_text(struct why_printer *printer, size_t most, struct error *err)
{
	const struct why *why = printer->why;
	struct buffer *out = &printer->reading->out->buffer;

	if (print_subjects(printer, &why->subjects, most, err) < 0)
		return -1;
	if (why->subjects.all.count > most)
		buffer_printf(out, "\nand %s more (--top shows them)\n",
			      count_text(why->subjects.all.count - most).text);
	if (why->busy_calls.all.count)
		buffer_add_string(
			out,
			"\nThe next slowest, without calls that waited for something to do:\n");
	return print_subjects(printer, &why->busy_calls, most, err);
}

static int print_answer(struct reading *reading, struct why *why, const struct why_args *args,
			struct error *err)
{
	enum format format = reading->style.format;
	struct why_printer printer = { reading, why, grouping_chosen(args->answer.by, format) };
	size_t most = rows_to_show(&args->answer, MAX(args->slowest, TEXT_SUBJECTS));

	if (format == FORMAT_TEXT)
		return print_text(&printer, most, err);
	AUTO(table_destroy)
	struct table *table = table_create(&reading->out->buffer, &reading->style);

	printer.table = table;
	table_begin(table, &why_layout);
	if (print_subjects(&printer, &why->subjects, most, err) < 0)
		return -1;
	table_end(table);
	return 0;
}

static int check_args(struct why_args *args, struct error *err)
{
	if (args->slowest == SLOWEST_UNSET)
		args->slowest = 0;
	else if (!args->slowest || args->slowest > SLOWEST_MAX)
		return error_usage(err, "--slowest must be from 1 to %s",
				   count_text(SLOWEST_MAX).text);
	return 0;
}

static int run(void *data, struct error *err)
{
	struct why_args *args = data;
	AUTO_VALUE(buffer_free) struct buffer notes = { 0 };
	struct batch *batch;
	int more;

	if (check_args(args, err) < 0)
		return -1;
	if (reading_is_live(&args->answer.read))
		live_options_for_why(&args->answer.read.live);
	AUTO(reading_close) struct reading *reading = reading_open(&args->answer.read, err);

	if (!reading || reading_open_output(reading, NULL, err) < 0)
		return -1;
	AUTO(why_destroy)
	struct why *why = why_create(reading->pipeline, reading->trace,
				     (struct subject_rule){ args->slowest, args->busy });

	if (args->busy && !subjects_are_calls(why->chooser))
		return error_usage(err, "--busy needs --slowest, or a condition on calls");
	while ((more = reading_next(reading, &batch, err)) > 0) {
		why_add(why, batch);
		if (reading->trace->info.live && !args->answer.read.operands.command &&
		    progress_due())
			progress_show("tracing; Ctrl-C ends it and explains");
	}
	if (more < 0)
		return -1;
	progress_clear();
	why_finish(why);
	if (print_answer(reading, why, args, err) < 0)
		return -1;
	int status = reading_finish(reading, err);

	why_advise(why, &notes);
	tell_notes(&notes);
	return status;
}

static const struct command why_command = {
	.name = "why",
	.operands = "[INPUT]",
	.about = "where the wall time went, and because of whom",
	.examples =
		"  ktrail why -- make -C proj\n"
		"  ktrail why -p 1234 --duration 10s --slowest 3\n"
		"  ktrail why trace.ktr --comm postgres --syscall fdatasync --slower-than 50ms\n",
	.order = 5,
	.groups = (const struct option_group[]){ { NULL, rows },
						 OUTPUT_OPTIONS,
						 { NULL, by_option_rows },
						 READ_OPTIONS,
						 { 0 } },
	.args_size = sizeof(struct why_args),
	.defaults = &(const struct why_args){ { ANSWER_DEFAULTS }, SLOWEST_UNSET },
	.run = run,
};
REGISTER(commands, why_command);

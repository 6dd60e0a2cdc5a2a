/* Takes one answer from the input to the output. */
#include "cli/answering.h"

#include <unistd.h>

#include "answers/intervals.h"
#include "base/units.h"
#include "cli/messages.h"
#include "render/answer_tables.h"
#include "render/live_view.h"
#include "render/terminal.h"

REGISTRY(questions);

#define LIVE_INTERVAL_NS (5 * NS_PER_S)
#define LISTED_ROWS 10

const struct option_row interval_option_rows[] = {
	{ "interval", 0, OPTION_DURATION, offsetof(struct answer_args, interval_ns), "TIME",
	  "one table for each stretch of this length" },
	{ "top", 0, OPTION_NUMBER, offsetof(struct answer_args, top), "N",
	  "only the first N rows; 0 is all" },
	{ 0 },
};

const struct option_row by_option_rows[] = {
	{ "by", 0, OPTION_CHOICE, offsetof(struct answer_args, by), NULL,
	  "what has a row (default: pid for text, else task)", grouping_names },
	{ 0 },
};

struct sheet {
	struct reading *reading;
	const struct presentation *how;
	struct table *table;
	struct live_view *view; /* takes the table's place on a terminal */
	size_t top;
};

enum grouping_key grouping_chosen(int by, enum format format)
{
	if (by != BY_UNSET)
		return by;
	return format == FORMAT_TEXT ? GROUP_BY_PID : GROUP_BY_TASK;
}

struct answer_options answer_options_for(struct reading *reading, const struct answer_args *args)
{
	return (struct answer_options){
		.pipeline = reading->pipeline,
		.trace = reading->trace,
		.by = grouping_chosen(args->by, args->read.format),
		.listed = args->top && args->top != TOP_UNSET ? args->top : LISTED_ROWS,
	};
}

int check_section_names(const struct words *names, bool (*takes)(const struct question *),
			struct error *err)
{
	for (size_t i = 0; i < names->count; i++) {
		const struct question *question = question_find(names->items[i]);

		if (question && (takes ? takes(question) : question->rank != 0))
			continue;
		error_usage(err, "--section: there is no %s, only", names->items[i]);
		for (question = summary_question_after(0); question;
		     question = summary_question_after(question->rank))
			if (!takes || takes(question))
				error_append(err, " %s", question->layout.section);
		REGISTRY_EACH(struct question, other, questions)
			if (!other->rank && takes && takes(other))
				error_append(err, " %s", other->layout.section);
		return -1;
	}
	return 0;
}

void tell_notes(struct buffer *notes)
{
	for (const char *line = buffer_string(notes); *line;) {
		int length = (int)strcspn(line, "\n");

		message("%.*s", length, line);
		line += length + 1;
	}
}

static void sheet_free(struct sheet *sheet)
{
	if (sheet->view)
		live_view_close(TAKE(sheet->view));
	table_destroy(sheet->table);
}

static int show_in_table(struct sheet *sheet, const struct answer *answer, struct error *err)
{
	const struct style *style = &sheet->reading->style;
	struct output *out = sheet->reading->out;
	struct layout layout = { .columns = answer->columns, .count = answer->layout.count };
	char title[2 * NUMBER_ROOM];

	if (sheet->how->with_section)
		layout.section = answer->layout.section;
	if (answer->options.interval_ns) {
		char *at = stpcpy(put_time(title, style, answer->start, 0), " to ");

		*put_time(at, style, answer->end, 0) = '\0';
		layout.title = title;
	} else if (!answer->rows.count && style->format == FORMAT_TEXT) {
		return 0;
	}
	table_begin(sheet->table, &layout);
	if (answer_print_rows(out, sheet->table, answer, 0, sheet->top, err) < 0)
		return -1;
	if (answer->rows.count > sheet->top && style->format == FORMAT_TEXT)
		buffer_printf(&out->buffer, "and %s more (--top 0 shows all)\n",
			      count_text(answer->rows.count - sheet->top).text);
	return 0;
}

static int show(void *context, struct answer *answer, struct error *err)
{
	struct sheet *sheet = context;

	if (!sheet->view)
		return show_in_table(sheet, answer, err);
	live_view_show(sheet->view, answer);
	return 0;
}

size_t rows_to_show(const struct answer_args *args, size_t text_rows)
{
	size_t top = args->top;

	if (top == TOP_UNSET)
		top = args->read.format == FORMAT_TEXT && !args->read.output ? text_rows : 0;
	return top ? top : SIZE_MAX;
}

static void drop_late_columns(struct answer *answer)
{
	for (size_t i = 0; i < answer->layout.count; i++)
		if (answer->columns[i].flags & COLUMN_LATE)
			answer->columns[i].flags |= COLUMN_TEXT_ONLY;
}

static bool suits_live_view(const struct reading *reading)
{
	return reading->trace->info.live && reading->style.format == FORMAT_TEXT &&
	       reading->out->terminal && !reading->options->output &&
	       screen_available(reading->out->fd);
}

int answer_command(struct answer_args *args, const char *section, const struct presentation *how,
		   struct error *err)
{
	AUTO(reading_close) struct reading *reading = reading_open(&args->read, err);

	if (!reading || reading_open_output(reading, NULL, err) < 0)
		return -1;
	struct answer_options options = answer_options_for(reading, args);
	bool on_screen = how->title && suits_live_view(reading);
	int64_t interval_ns = args->interval_ns;
	struct batch *batch;
	int more;

	if (!interval_ns && (on_screen || (how->ticks_when_live && reading->trace->info.live)))
		interval_ns = LIVE_INTERVAL_NS;
	options.interval_ns = interval_ns;
	AUTO(answer_destroy)
	struct answer *answer = answer_create(question_find(section), &options);
	AUTO_VALUE(sheet_free)
	struct sheet sheet = { reading, how, table_create(&reading->out->buffer, &reading->style),
			       .top = rows_to_show(args, how->text_rows) };
	struct intervals intervals = { answer, &reading->selection, interval_ns, show, &sheet };
	const struct live_view_options view = { how->title,      reading->out, STDERR_FILENO,
						&reading->style, sheet.top,    interval_ns };

	if (how->short_csv && args->by == BY_UNSET && args->read.format == FORMAT_CSV)
		drop_late_columns(answer);
	if (on_screen && !(sheet.view = live_view_open(answer, &view, err)))
		return -1;
	/* In a file, a process that is quiet for a while would lose its name. */
	if (reading->trace->info.live)
		pipeline_allow_sweeps(reading->pipeline, NULL);
	while ((more = reading_next(reading, &batch, err)) > 0) {
		if (intervals_add(&intervals, batch, err) < 0)
			return -1;
		if (sheet.view)
			live_view_poll(sheet.view);
	}
	if (more < 0 || intervals_finish(&intervals, err) < 0)
		return -1;
	if (sheet.view)
		live_view_close(TAKE(sheet.view));
	tell_notes(&answer->notes);
	return reading_finish(reading, err);
}

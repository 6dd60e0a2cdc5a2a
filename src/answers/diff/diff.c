/* Judges and ranks the pairs of rows. docs/diff.md states the rules for users. */
#include "answers/diff/diff.h"

#include <math.h>

#include "base/units.h"
#include "stages/waits/classify.h"

/* Time that a call's own row already holds, or that may be idle, counts for this much. */
#define INDIRECT_WEIGHT 0.25

static bool is_section(const struct answer *answer, const char *name)
{
	return !strcmp(answer->layout.section, name);
}

/* `tasks` has the time of `syscalls` again, with that of working and of waiting in one sum. */
bool diff_compares(const struct question *question)
{
	if (question == question_find("waits"))
		return true;
	return question->rank && !question->lists && strcmp(question->layout.section, "tasks") != 0;
}

static void open_section(struct diff_side *side, const struct question *question,
			 const struct answer_options *options, const struct words *names)
{
	if (diff_compares(question) && section_is_chosen(question, names))
		*VECTOR_ADD(side->summary.sections) = answer_create(question, options);
}

void diff_side_open(struct diff_side *side, struct pipeline *pipeline, const struct words *sections)
{
	const struct answer_options options = { pipeline, side->trace, GROUP_BY_COMM };

	for (const struct question *question = summary_question_after(0); question;
	     question = summary_question_after(question->rank))
		open_section(side, question, &options, sections);
	open_section(side, question_find("waits"), &options, sections);
	pipeline_want(pipeline, EVENT_PROCESS_EXIT, 0);
	side->last_exit = TIME_MIN;
}

void diff_side_add(struct diff_side *side, const struct batch *batch)
{
	summary_add(&side->summary, batch);
	for (uint32_t i = 0; batch_has(batch, EVENT_PROCESS_EXIT) && i < batch->first_result; i++)
		if (batch->type[i] == EVENT_PROCESS_EXIT)
			side->last_exit = batch->time[i];
}

/* In `record -a -- sleep 10`, the command is only a timer. */
static bool is_one_run(const struct trace *trace)
{
	return trace->info.command && strncmp(trace->info.command, "sleep ", strlen("sleep ")) != 0;
}

void diff_side_finish(struct diff_side *side, const struct selection *selection)
{
	struct window window = selection_window(selection, side->trace);
	int64_t end = window_end(window, side->trace);

	summary_finish(&side->summary);
	/* A recording outlasts its command while it waits for the last I/O. */
	if (is_one_run(side->trace) && selection_is_empty(selection) && side->last_exit != TIME_MIN)
		end = side->last_exit;
	side->length_ns = MAX(wrapping_sub(end, window_start(window, side->trace)), 0);
}

void diff_free(struct diff *diff)
{
	for (size_t i = 0; i < diff->changes.count; i++) {
		free(diff->changes.items[i].pair.before);
		free(diff->changes.items[i].pair.after);
	}
	VECTOR_FREE(diff->changes);
	summary_free(&diff->before.summary);
	summary_free(&diff->after.summary);
	buffer_free(&diff->notes);
}

double diff_expected(const struct diff *diff, const struct pair *pair, unsigned column)
{
	bool adds_up = pair->answer->columns[column].flags & COLUMN_SUM;

	return round((double)pair->before->values[column] * (adds_up ? diff->scale : 1));
}

/* Short times swing by their own size from run to run, and long ones by ever less of it. */
static bool time_is_notable(double before_ns, double after_ns)
{
	double less = fmin(before_ns, after_ns);

	return fabs(after_ns - before_ns) >
	       20.0 * NS_PER_MS + less / 10 + sqrt(less * 250 * NS_PER_MS);
}

static bool count_is_notable(double before, double after, double floor)
{
	double less = fmin(before, after);

	return fabs(after - before) > floor + less / 2 + 3 * sqrt(less);
}

enum role {
	ROLE_WORK,   /* a call that does something */
	ROLE_OTHER,  /* the same time seen from another side */
	ROLE_IDLE,   /* may be waiting for something to do */
	ROLE_PARENT, /* waits for a child, and so only mirrors it */
};

static const char *name_in(const struct pair *pair, const char *key)
{
	int column = answer_column(pair->answer, key);

	return column < 0 ? ""
			  : trace_string(pair->answer->trace, pair->after->values[column])->text;
}

static enum role role_of(const struct pair *pair)
{
	if (!strcmp(name_in(pair, "wait"), wait_kind_names[WAIT_CHILD]))
		return ROLE_PARENT;
	if (!is_section(pair->answer, "syscalls"))
		return ROLE_OTHER;
	const char *call = name_in(pair, "syscall");

	if (classify_call(call).kind == WAIT_CHILD)
		return ROLE_PARENT;
	return call_mostly_waits(call) ? ROLE_IDLE : ROLE_WORK;
}

static double change_of(const struct diff *diff, const struct pair *pair, unsigned column)
{
	return fabs((double)pair->after->values[column] - diff_expected(diff, pair, column));
}

/* A thread's time off the CPU is taken apart in `waits`. */
static bool is_judged(const struct answer *answer, const struct column *column)
{
	if (is_section(answer, "time"))
		return !strcmp(column->key, "running");
	return column->flags & COLUMN_SUM && !(column->flags & COLUMN_OF_RUN);
}

/* `sums` has the larger side's sum over the section, for each column. */
static bool measure_is_notable(const struct diff *diff, const struct change *change,
			       unsigned column, const double *sums)
{
	const struct pair *pair = &change->pair;
	const struct column *measure = &pair->answer->columns[column];
	double before = diff_expected(diff, pair, column),
	       after = (double)pair->after->values[column];
	enum role role = role_of(pair);

	if (measure->kind == FIELD_DURATION)
		return time_is_notable(before, after);
	if (!strcmp(measure->key, "errors"))
		return role < ROLE_IDLE &&
		       count_is_notable(before, after, is_section(pair->answer, "disks") ? 0 : 20);
	if (!count_is_notable(before, after, measure->kind == FIELD_SIZE ? 1 << 20 : 20))
		return false;
	/* More of a thing matters if it is a fair part of its section, or of the time. */
	if (fabs(after - before) >= sums[column] / 20)
		return true;
	return role < ROLE_IDLE && change->time_column >= 0 &&
	       change_of(diff, pair, (unsigned)change->time_column) >=
		       (double)diff->after.length_ns / 100;
}

static void judge(const struct diff *diff, struct change *change, const double *sums)
{
	const struct pair *pair = &change->pair;
	const struct column *columns = pair->answer->columns;
	double longest =
		fmax((double)diff->before.length_ns * diff->scale, (double)diff->after.length_ns);
	enum role role = role_of(pair);
	uint64_t judged = 0;

	*change = (struct change){ *pair, .time_column = -1 };
	for (unsigned i = 0; i < pair->answer->layout.count; i++) {
		if (!column_is_compared(&columns[i]))
			continue;
		if (change_of(diff, pair, i) > 0)
			change->differs |= BIT(i);
		if (!is_judged(pair->answer, &columns[i]))
			continue;
		judged |= BIT(i);
		if (columns[i].kind == FIELD_DURATION &&
		    (change->time_column < 0 || change_of(diff, pair, i) > change->effect_ns)) {
			change->time_column = (int)i;
			change->effect_ns = change_of(diff, pair, i);
		}
	}
	EACH_BIT(column, change->differs & judged)
		if (measure_is_notable(diff, change, (unsigned)column, sums))
			change->notable |= BIT(column);
	/* Idle threads and I/Os overlap, so their sum can be many times the length of the trace. */
	if (role != ROLE_WORK)
		change->effect_ns = fmin(change->effect_ns, longest) * INDIRECT_WEIGHT;
	if (role == ROLE_PARENT)
		change->effect_ns = 0;
}

static int by_effect(const void *a, const void *b)
{
	const struct change *left = a, *right = b;

	if (!left->notable != !right->notable)
		return left->notable ? -1 : 1;
	if (left->effect_ns != right->effect_ns)
		return COMPARE(right->effect_ns, left->effect_ns);
	return COMPARE(left->pair.after->serial, right->pair.after->serial);
}

static void sum_section(const struct diff *diff, const struct change *first,
			const struct change *end, double *sums)
{
	for (unsigned column = 0; column < first->pair.answer->layout.count; column++) {
		double before = 0, after = 0;

		for (const struct change *change = first; change < end; change++) {
			before += diff_expected(diff, &change->pair, column);
			after += (double)change->pair.after->values[column];
		}
		sums[column] = fmax(before, after);
	}
}

/* The changes must still be in the order of their sections. */
static void judge_all(struct diff *diff, enum diff_basis basis)
{
	double before = (double)diff->before.length_ns, after = (double)diff->after.length_ns;
	struct change *changes = diff->changes.items;
	double sums[ANSWER_COLUMNS_MAX];

	diff->basis = before > 0 && after > 0 ? basis : DIFF_PER_RUN;
	diff->scale = diff->basis == DIFF_PER_SECOND ? after / before : 1;
	diff->length_changed = diff->basis == DIFF_PER_RUN && time_is_notable(before, after);
	diff->notable = 0;
	for (size_t first = 0, end = 0; first < diff->changes.count; first = end) {
		while (end < diff->changes.count &&
		       changes[end].pair.answer == changes[first].pair.answer)
			end++;
		sum_section(diff, changes + first, changes + end, sums);
		for (size_t i = first; i < end; i++) {
			judge(diff, &changes[i], sums);
			diff->notable += changes[i].notable != 0;
		}
	}
}

/* Without these rows a trace may have had nothing to show. Without any other, it was not asked. */
static bool may_be_empty(const struct answer *answer)
{
	return is_section(answer, "disks") || is_section(answer, "disk_files") ||
	       is_section(answer, "peers");
}

static void pair_section(struct diff *diff, const struct answer *before, const struct answer *after)
{
	if (!before->rows.count != !after->rows.count) {
		buffer_printf(&diff->notes, "warning: %s has no rows of %s, %s\n",
			      before->rows.count ? diff->after.name : diff->before.name,
			      after->layout.section,
			      may_be_empty(after) ? "which is taken to mean that there were none "
						    "(was it recorded with the same -e?)"
						  : "so they are not compared");
		if (!may_be_empty(after))
			return;
	}
	struct pairs pairs = pairs_match(before, after);

	for (size_t i = 0; i < pairs.all.count; i++) {
		pairs.all.items[i].after->serial = (uint32_t)diff->changes.count;
		VECTOR_ADD(diff->changes)->pair = pairs.all.items[i];
	}
	VECTOR_FREE(pairs.all);
}

/* How many times as many calls and I/Os the later trace has. */
static double work_ratio(const struct diff *diff)
{
	double before = 0, after = 0;

	for (size_t i = 0; i < diff->changes.count; i++) {
		const struct pair *pair = &diff->changes.items[i].pair;

		for (size_t column = 0; column < pair->answer->layout.count; column++) {
			if ((pair->answer->columns[column].flags & COLUMN_TALLY) != COLUMN_TALLY)
				continue;
			before += (double)pair->before->values[column];
			after += (double)pair->after->values[column];
		}
	}
	return before > 0 ? after / before : 0;
}

static bool is_near(double value, double other)
{
	return fabs(value - other) <= other / 10;
}

static void choose_basis_and_judge(struct diff *diff)
{
	double work = work_ratio(diff);
	double length = (double)diff->after.length_ns / (double)MAX(diff->before.length_ns, 1);
	bool runs = is_one_run(diff->before.trace) && is_one_run(diff->after.trace);

	/* The same amount of work in another time is one run, whatever the scope was. */
	if (is_near(work, 1) && (runs || !is_near(length, 1))) {
		judge_all(diff, DIFF_PER_RUN);
		return;
	}
	judge_all(diff, DIFF_PER_SECOND);
	/* A command that only went on for longer is still steady work. */
	if (runs && (diff->notable || !is_near(work, length)))
		judge_all(diff, DIFF_PER_RUN);
}

static void note_filters(struct diff *diff)
{
	const char *before = diff->before.trace->info.filtered,
		   *after = diff->after.trace->info.filtered;

	if (strcmp(before ? before : "", after ? after : "") != 0)
		buffer_add_string(&diff->notes, "warning: the traces were made with different "
						"filters, which may be what differs\n");
}

static void drop_unchanged(struct diff *diff)
{
	diff->compared = diff->changes.count;
	diff->changes.count = 0;
	for (size_t i = 0; i < diff->compared; i++) {
		struct change change = diff->changes.items[i];

		if (change.differs) {
			diff->changes.items[diff->changes.count++] = change;
		} else {
			free(change.pair.before);
			free(change.pair.after);
		}
	}
}

void diff_compare(struct diff *diff, enum diff_basis basis)
{
	note_filters(diff);
	for (size_t i = 0; i < diff->after.summary.sections.count; i++)
		pair_section(diff, diff->before.summary.sections.items[i],
			     diff->after.summary.sections.items[i]);
	if (basis == DIFF_AUTO)
		choose_basis_and_judge(diff);
	else
		judge_all(diff, basis);
	drop_unchanged(diff);
	VECTOR_SORT(diff->changes, by_effect);
}

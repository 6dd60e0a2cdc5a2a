/* Explains a few subjects in full, and each listed call by its largest share. */
#include "export/html/why_part.h"

#include "answers/why/why.h"
#include "base/units.h"
#include "render/why_phrases.h"
#include "render/why_text.h"
#include "select/subject.h"

#define SUBJECTS_SHOWN 3 /* of the threads, and of the calls */
#define SHARES_SHOWN 6
#define SENTENCE_BYTES_MAX 2000
#define BRIEF_BYTES (100 << 10) /* for all the calls that get one share */
#define CALL_NS_MIN NS_PER_MS

struct why_part {
	struct why *why;
	struct pipeline *pipeline;
	struct style style;
	uint64_t written; /* subjects */
	struct buffer text;
};

struct why_part *why_part_create(struct pipeline *pipeline, struct trace *trace)
{
	struct why_part *part = NEW(struct why_part);

	part->why = why_create(pipeline, trace, (struct subject_rule){ 0 });
	part->pipeline = pipeline;
	part->style.trace = trace;
	return part;
}

void why_part_destroy(struct why_part *part)
{
	why_destroy(part->why);
	buffer_free(&part->text);
	free(part);
}

void why_part_add(struct why_part *part, struct batch *batch)
{
	const bool *selected = pipeline_selected(part->pipeline);

	why_add(part->why, batch);
	if (batch->count && memchr(selected, false, batch->count))
		batch_retain(batch, selected);
}

static struct cell take_text(struct why_part *part)
{
	struct cell cell = cell_string(buffer_string(&part->text));

	cell.text.length = MIN(cell.text.length, SENTENCE_BYTES_MAX);
	part->text.size = 0;
	return cell;
}

/* `pid` is of whom the time rests on: the culprit, or else the last thread of the chain. */
static const struct column share_columns[] = {
	{ "subject", FIELD_UINT },    { "duration", FIELD_DURATION }, { "cause", FIELD_STRING },
	{ "sentence", FIELD_STRING }, { "pid", FIELD_INT },           { "comm", FIELD_STRING },
};

static void write_share(struct why_part *part, const struct explanation *explanation,
			const struct share *share, struct page_rows *rows)
{
	struct task_info who = share_culprit(explanation, share);

	if (subject_pid(&who) <= 0)
		who = link_task(explanation, share, share->reason.link);
	why_add_sentence(&part->text, explanation, share, "");
	PAGE_ROW(rows, "why", share_columns, cell_number(part->written),
		 cell_number((uint64_t)share->ns), cell_string(cause_names[share->reason.cause]),
		 take_text(part), cell_id(subject_pid(&who)),
		 cell_name(part->style.trace, who.comm));
}

static const struct column subject_columns[] = {
	{ "subject", FIELD_UINT }, { "kind", FIELD_STRING },       { "heading", FIELD_STRING },
	{ "time", FIELD_TIME },    { "duration", FIELD_DURATION }, { "pid", FIELD_INT },
	{ "tid", FIELD_INT },      { "comm", FIELD_STRING },
};

static const char *kind_name(const struct subject *subject)
{
	if (subject->kind == SUBJECT_COMMAND)
		return "command";
	return subject->kind == SUBJECT_CALL ? "call" : "thread";
}

/* One that is not `in_full` has no heading, and only its largest share. */
static void write_subject(struct why_part *part, const struct subject *subject, bool in_full,
			  struct page_rows *rows)
{
	struct explanation *explanation = why_explain(part->why, subject, GROUP_BY_PID);
	const struct task_info who = *trace_task_info(part->style.trace, subject->who);

	why_condense(explanation, subject, GROUP_BY_PID);
	if (in_full)
		why_add_heading(&part->text, &part->style, subject);
	PAGE_ROW(rows, "why_subjects", subject_columns, cell_number(++part->written),
		 cell_string(kind_name(subject)), in_full ? take_text(part) : (struct cell){ 0 },
		 cell_number((uint64_t)subject->window.since),
		 cell_number((uint64_t)wrapping_sub(subject->window.until, subject->window.since)),
		 cell_id(subject_pid(&who)), cell_id(who.tid),
		 cell_name(part->style.trace, who.comm));
	for (size_t i = 0; i < MIN(explanation->shares.count, in_full ? SHARES_SHOWN : 1); i++)
		write_share(part, explanation, &explanation->shares.items[i], rows);
}

static struct subject subject_of_row(const struct answer *calls, const struct answer_row *row)
{
	int64_t time = (int64_t)row->values[answer_column(calls, "time")];
	uint64_t object = row->values[answer_column(calls, "path")];

	return (struct subject){
		.kind = SUBJECT_CALL,
		.who = row->who,
		.window = { time,
			    saturating_add(
				    time, (int64_t)row->values[answer_column(calls, "duration")]) },
		.syscall = (string_id)row->values[answer_column(calls, "call")],
		.object = (string_id)(object ? object : row->values[answer_column(calls, "peer")]),
		.unfinished = row->values[answer_column(calls, "unfinished")],
	};
}

/* Without scheduling, all that can be said of a call is that it was that call. */
static void write_calls(struct why_part *part, const struct answer *calls, struct page_rows *rows)
{
	size_t limit = rows->out->size + BRIEF_BYTES;

	for (size_t i = 0; i < calls->rows.count && rows->out->size < limit; i++) {
		struct subject subject = subject_of_row(calls, calls->rows.items[i]);

		if (wrapping_sub(subject.window.until, subject.window.since) < CALL_NS_MIN)
			return;
		write_subject(part, &subject,
			      i < SUBJECTS_SHOWN && !subjects_are_calls(part->why->chooser), rows);
	}
}

void why_part_write(struct why_part *part, const struct answer *slow_calls, struct page_rows *rows)
{
	static const struct column note_columns[] = { { "of", FIELD_STRING },
						      { "text", FIELD_STRING } };
	const struct subjects *subjects = &part->why->subjects;

	why_finish(part->why);
	for (size_t i = 0; i < MIN(subjects->all.count, SUBJECTS_SHOWN); i++)
		write_subject(part, &subjects->all.items[i], true, rows);
	why_advise(part->why, &part->text);
	if (part->text.size)
		PAGE_ROW(rows, "notes", note_columns, cell_string("why"), take_text(part));
	if (part->why->evidence.history.has_switches)
		write_calls(part, slow_calls, rows);
}

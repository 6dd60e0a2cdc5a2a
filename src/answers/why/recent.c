/* Feeds both histories, and explains from the older. */
#include "answers/why/recent.h"

#include "base/units.h"

#define GENERATION_BYTES (8 << 20)
/* Roughly what each of these takes. */
#define SPAN_BYTES 8
#define IO_BYTES 40
#define ACTIVITY_BYTES 160
#define THREAD_BYTES 800

struct recent_past {
	struct trace *trace;
	struct span_reader spans;
	struct evidence *older, *younger; /* the younger is NULL until the older is full */
	struct explanation explanation;
};

static struct evidence *evidence_create(struct trace *trace)
{
	struct evidence *evidence = NEW(struct evidence);

	evidence_init(evidence, trace);
	return evidence;
}

static void evidence_destroy(struct evidence *evidence)
{
	if (evidence)
		evidence_free(evidence);
	free(evidence);
}

static void keep(void *context)
{
	struct recent_past *past = context;

	evidence_keep(past->older);
	if (past->younger)
		evidence_keep(past->younger);
}

struct recent_past *recent_past_create(struct pipeline *pipeline, struct trace *trace)
{
	struct recent_past *past = NEW(struct recent_past);

	past->trace = trace;
	past->spans.pipeline = pipeline;
	past->older = evidence_create(trace);
	evidence_want(pipeline, trace);
	trace_add_holder(trace, keep, past);
	return past;
}

void recent_past_destroy(struct recent_past *past)
{
	trace_drop_holder(past->trace, past);
	evidence_destroy(past->older);
	evidence_destroy(past->younger);
	explanation_free(&past->explanation);
	span_reader_free(&past->spans);
	free(past);
}

static bool is_full(const struct evidence *evidence)
{
	const struct sched_history *history = &evidence->history;

	return history->span_count * SPAN_BYTES + disk_history_count(evidence->disks) * IO_BYTES +
		       history->activities.count * ACTIVITY_BYTES +
		       history->threads.count * THREAD_BYTES >
	       GENERATION_BYTES;
}

void recent_past_add(struct recent_past *past, const struct batch *batch)
{
	size_t count;
	const struct span *spans = spans_read(&past->spans, &count);

	if (is_full(past->younger ? past->younger : past->older)) {
		if (past->younger) {
			evidence_destroy(past->older);
			past->older = past->younger;
		}
		past->younger = evidence_create(past->trace);
	}
	evidence_add_spans(past->older, spans, count);
	evidence_add_batch(past->older, batch);
	if (!past->younger)
		return;
	evidence_add_spans(past->younger, spans, count);
	evidence_add_batch(past->younger, batch);
}

struct explanation *recent_past_explain(struct recent_past *past, const struct subject *subject,
					enum grouping_key by)
{
	struct evidence *evidence = past->older;
	size_t count;
	const struct span *open = spans_read_open(
		&past->spans, MAX(past->trace->info.end, subject->window.until), &count);

	evidence->history.takes_open_spans = true;
	evidence_add_spans(evidence, open, count);
	evidence->history.takes_open_spans = false;
	evidence_finish(evidence);
	past->explanation.history = &evidence->history;
	explanation_clear(&past->explanation);
	if (subject->who != TASK_INFO_NONE)
		walk_thread(evidence, &past->explanation, subject->who, subject->window, false);
	explanation_merge(&past->explanation, by);
	return &past->explanation;
}

struct subject subject_of_event(const struct batch *batch, uint32_t event)
{
	const struct event_type *type = trace_type(batch->trace, batch->type[event]);
	int field = type_field(type, type->id == RESULT_IOS ? "q2c" : "duration");
	struct row row = batch_row(batch, event);
	struct subject subject = { SUBJECT_STRETCH, batch->task_info[event] };
	int64_t time = batch->time[event];
	bool lasts = field >= 0 && row_has(row, (unsigned)field);
	int64_t length = lasts ? MAX((int64_t)row_value(row, (unsigned)field), 0) : NS_PER_S;

	if (type->id == RESULT_SYSCALLS || type->id == RESULT_UNFINISHED)
		return subject_of_call(batch, event);
	/* A result is stamped with its beginning, and an event with its end. */
	if (type->origin && lasts)
		subject.window = (struct window){ time, saturating_add(time, length) };
	else
		subject.window = (struct window){
			MAX(saturating_add(time, -length), batch->trace->info.start), time
		};
	return subject;
}

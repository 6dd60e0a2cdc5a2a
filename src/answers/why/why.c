/* Puts the evidence, the subjects and the walk together. */
#include "answers/why/why.h"

#include "base/units.h"
#include "event/wakeup.h"

/* Less than this part of the time is not worth a line of advice. */
#define ADVICE_DIVISOR 20
/* What a wait in the window was for may show only after it: see awaited.h. */
#define FORESIGHT_NS (10 * NS_PER_S)

struct why *why_create(struct pipeline *pipeline, struct trace *trace, struct subject_rule rule)
{
	struct why *why = NEW(struct why);

	why->spans.pipeline = why->pipeline = pipeline;
	evidence_want(pipeline, trace);
	evidence_init(&why->evidence, trace);
	why->explanation.history = &why->evidence.history;
	why->chooser = subject_chooser_create(pipeline, &why->evidence.history, rule);
	if (!subjects_are_calls(why->chooser)) {
		why->evidence.history.foresight_ns = FORESIGHT_NS;
		pipeline_read_past_window(pipeline, FORESIGHT_NS);
	}
	return why;
}

void why_destroy(struct why *why)
{
	VECTOR_FREE(why->subjects.all);
	VECTOR_FREE(why->busy_calls.all);
	subject_chooser_destroy(why->chooser);
	explanation_free(&why->explanation);
	evidence_free(&why->evidence);
	span_reader_free(&why->spans);
	free(why);
}

/* A call that begins in the window is explained to its end. */
static void add_spans(struct why *why)
{
	struct sched_history *history = &why->evidence.history;
	size_t count;
	const struct span *spans = spans_read(&why->spans, &count);

	history->window = selector_window(pipeline_selector(why->pipeline));
	if (subjects_are_calls(why->chooser))
		history->window.until = TIME_MAX;
	evidence_add_spans(&why->evidence, spans, count);
	subjects_add_spans(why->chooser, &why->spans, spans, count);
}

void why_add(struct why *why, const struct batch *batch)
{
	add_spans(why);
	evidence_add_batch(&why->evidence, batch);
	subjects_add_batch(why->chooser, batch);
}

void why_finish(struct why *why)
{
	add_spans(why);
	evidence_finish(&why->evidence);
	subjects_finish(why->chooser, &why->subjects, &why->busy_calls);
}

struct explanation *why_explain(struct why *why, const struct subject *subject,
				enum grouping_key by)
{
	struct explanation *explanation = &why->explanation;

	explanation_clear(explanation);
	walk_thread(&why->evidence, explanation, subject->who, subject->window, subject->is_cut);
	explanation_merge(explanation, by);
	for (size_t i = 0; i < explanation->shares.count; i++) {
		const struct share *share = &explanation->shares.items[i];
		int64_t *sum = &why->dead_end_ns[share->reason.dead_end];

		*sum = saturating_add(*sum, share->ns);
		why->explained_ns = saturating_add(why->explained_ns, share->ns);
	}
	return explanation;
}

static bool matters(const struct why *why, enum dead_end end)
{
	return why->dead_end_ns[end] > why->explained_ns / ADVICE_DIVISOR;
}

static void advise_on_events(const struct why *why, struct buffer *notes)
{
	const struct trace *trace = why->evidence.history.trace;

	if (trace_fact(trace, FACT_WAITS))
		return;
	if (trace->info.live)
		buffer_add_string(notes, "without the bpf engine, waits have no stacks, limits or "
					 "kinds of interrupt\n");
	else if (!why->evidence.history.has_switches)
		buffer_add_string(notes, "this trace has no scheduling, so only its calls tell of "
					 "waits; record with -e wait --neighbours for more\n");
	else
		buffer_add_string(notes, "this trace does not say all about its wake-ups; record "
					 "with ktrail record -e wait --neighbours for more\n");
	if (!trace_fact(trace, "engine") &&
	    (matters(why, END_NO_WAKER) || matters(why, END_SOME_INTERRUPT)))
		buffer_add_string(notes,
				  "with another tracer, enable sched_switch, sched_waking, "
				  "sched_wakeup, hrtimer_expire_entry and block:* on all tasks\n");
}

static void advise_on_wakers(const struct why *why, struct buffer *notes)
{
	if (why->evidence.history.trace->info.copy.scheduling == SCHEDULING_OF_SELECTED)
		buffer_add_string(notes, "some waits were ended by tasks outside this copy; "
					 "try the whole trace\n");
	else if (!why->evidence.sees_every_switch)
		buffer_add_string(notes, "some waits were ended by tasks outside the trace; "
					 "--neighbours follows those too\n");
}

void why_advise(const struct why *why, struct buffer *notes)
{
	if (!why->subjects.all.count)
		buffer_add_string(
			notes,
			subjects_are_calls(why->chooser)
				? "no system call was selected, so there is nothing to explain\n"
				: "no thread was selected, so there is nothing to explain\n");
	advise_on_events(why, notes);
	if (matters(why, END_WAKER_OUTSIDE))
		advise_on_wakers(why, notes);
	if (matters(why, END_SUMMED))
		buffer_add_string(
			notes,
			"--slower-than has summed the short waits, so they cannot be followed; "
			"-e wait,sched keeps them\n");
	if (matters(why, END_STILL_WAITING))
		buffer_add_string(
			notes,
			"some waits outlast the trace; ktrail now -p PID shows who holds a lock\n");
	if (why->dead_end_ns[END_TOO_MUCH_TO_FOLLOW])
		buffer_add_string(notes,
				  "there were too many waits to follow them all; choose fewer "
				  "threads, or a shorter time with --since and --until\n");
}

/* How much of each thread's time it ran, waited for a CPU, was throttled or was blocked. */
#include "answers/answer.h"
#include "answers/span_intervals.h"

enum {
	RUNNING = 4,
	RUNNABLE,
	THROTTLED,
	BLOCKED,
	UNKNOWN
};

static const struct column columns[] = {
	TASK_COLUMN,
	COMM_COLUMN,
	PID_COLUMN,
	TID_COLUMN,
	[RUNNING] = { "running", FIELD_DURATION, COLUMN_SUM },
	[RUNNABLE] = { "runnable", FIELD_DURATION, COLUMN_SUM },
	[THROTTLED] = { "throttled", FIELD_DURATION, COLUMN_SUM },
	[BLOCKED] = { "blocked", FIELD_DURATION, COLUMN_SUM },
	[UNKNOWN] = { "unknown", FIELD_DURATION, COLUMN_SUM },
};

static const uint8_t column_of_state[SPAN_STATES] = {
	[SPAN_UNKNOWN] = UNKNOWN,     [SPAN_RUNNING] = RUNNING, [SPAN_RUNNABLE] = RUNNABLE,
	[SPAN_THROTTLED] = THROTTLED, [SPAN_BLOCKED] = BLOCKED,
};

struct thread_times {
	struct span_reader reader;
	struct span_intervals *intervals; /* or NULL */
	bool wanted, has_switches;
	uint64_t sleeps, unwoken_sleeps;
};

static void want(struct answer *answer)
{
	struct thread_times *times = answer->state;
	const struct answer_options *options = &answer->options;

	times->reader.pipeline = options->pipeline;
	times->wanted =
		(!options->offers || options->offers(options->context, EVENT_SCHED_SWITCH)) &&
		selector_takes(pipeline_selector(options->pipeline),
			       trace_type(answer->trace, RESULT_WAITS));
	if (times->wanted)
		spans_want_states(answer->trace);
	if (options->interval_ns)
		times->intervals = span_intervals_create(answer->trace, options->interval_ns);
}

static void add_spans(struct answer *answer, const struct span *spans, size_t count, int64_t until)
{
	struct thread_times *times = answer->state;
	struct window window = selector_window(pipeline_selector(answer->options.pipeline));
	const bool *selected = spans_select(&times->reader, answer->trace, spans, count);
	struct answer_row *row = NULL;

	window.until = MIN(window.until, until);
	for (size_t i = 0; i < count; i++) {
		const struct span *span = &spans[i];
		struct window part = { MAX(span->start, window.since),
				       MIN(span->end, window.until) };

		times->has_switches |= span->state != SPAN_UNKNOWN;
		if (!selected[i])
			continue;
		times->sleeps += span->state == SPAN_BLOCKED;
		times->unwoken_sleeps += span->ends_unwoken;
		if (times->intervals) {
			span_intervals_add(times->intervals, answer->start, part, span->who,
					   span->state);
			continue;
		}
		if (!row || row->who != span->who)
			row = ANSWER_ROW(answer, span->who);
		row->values[column_of_state[span->state]] +=
			(uint64_t)wrapping_sub(part.until, part.since);
	}
}

static void take_spans(struct answer *answer)
{
	struct thread_times *times = answer->state;
	size_t count = 0;
	const struct span *spans = times->wanted ? spans_read(&times->reader, &count) : NULL;

	if (count)
		add_spans(answer, spans, count, TIME_MAX);
}

/* Live, an interval cannot wait for its spans to end. What they have in it is left out when they
 * do. */
static void take_interval(struct answer *answer)
{
	struct thread_times *times = answer->state;
	size_t count = 0;

	if (times->wanted && !pipeline_finished(answer->options.pipeline)) {
		const struct span *open = spans_read_open(&times->reader, answer->end, &count);

		if (count)
			add_spans(answer, open, count, answer->end);
	}
	const struct state_time *all = span_intervals_take(times->intervals, answer->start, &count);

	for (size_t i = 0; i < count; i++)
		ANSWER_ROW(answer, all[i].who)->values[column_of_state[all[i].state]] +=
			(uint64_t)all[i].ns;
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	take_spans(answer);
}

/* Another tool's file may turn out to have no scheduling at all. */
static void finish(struct answer *answer)
{
	const struct thread_times *times = answer->state;

	take_spans(answer);
	if (times->intervals)
		take_interval(answer);
	if (!times->has_switches)
		answer_clear(answer);
	if (times->unwoken_sleeps > times->sleeps / 2)
		answer_note(answer,
			    "warning: the trace lacks the wake-ups, so blocked time includes "
			    "the wait for a CPU that follows it");
}

static void if_empty(struct answer *answer)
{
	answer_note(answer, "no thread was switched in or out; record with -e sched or -e wait");
}

static void release(struct answer *answer)
{
	struct thread_times *times = answer->state;

	span_reader_free(&times->reader);
	if (times->intervals)
		span_intervals_destroy(times->intervals);
}

static const struct question time_question = {
	.layout = { "time", "Time on and off the CPU", LAYOUT_COLUMNS(columns) },
	.order = { { BIT(RUNNING) | BIT(RUNNABLE) | BIT(THROTTLED), DESCENDING },
		   { BIT(BLOCKED), DESCENDING } },
	.rank = 50,
	.takes_every_batch = true,
	.divides_time = true,
	.state_size = sizeof(struct thread_times),
	.open = want,
	.add = add,
	.finish = finish,
	.if_empty = if_empty,
	.close = release,
};
REGISTER(questions, time_question);

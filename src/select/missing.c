/* Works out what is missing from an answer, and puts it in words. */
#include "select/missing.h"

#include "base/escape.h"
#include "base/units.h"
#include "event/wall_clock.h"

#define PAUSES_TOLD_MAX 3

bool gap_touches(struct window window, const struct batch *batch, uint32_t event)
{
	return window_touches(window, lost_since(batch, event), batch->time[event]);
}

void missing_set_window(struct trace *trace, const struct selection *selection)
{
	struct window_tally *tally = &trace->info.window;
	struct window window = selection_window(selection, trace);

	if (!selection_has_window(selection))
		return;
	tally->kept = true;
	tally->since = window.since;
	tally->until = window.until;
	tally->until_is_wall = selection->until_wall != 0;
}

void missing_count_gaps(struct trace *trace, const struct batch *batch)
{
	struct window_tally *tally = &trace->info.window;

	for (uint32_t i = 0; batch_has(batch, EVENT_TRACE_LOST) && i < batch->first_result; i++) {
		if (batch->type[i] != EVENT_TRACE_LOST ||
		    !gap_touches((struct window){ tally->since, tally->until }, batch, i))
			continue;
		struct row row = batch_row(batch, i);

		tally->gaps++;
		tally->gaps_uncounted += !row_has(row, LOST_COUNT);
		tally->lost += row_get(row, LOST_COUNT);
	}
}

static void narrow_to_window(struct missing *missing, const struct trace *trace)
{
	const struct trace_info *info = &trace->info;
	const struct window_tally *tally = &info->window;
	struct window window = { tally->since, tally->until };

	missing->start = window_start(window, trace);
	missing->end = window_end(window, trace);
	missing->gaps = tally->gaps;
	missing->gaps_uncounted = tally->gaps_uncounted;
	missing->lost = tally->lost;
	missing->cut_off = tally->cut_off;
	missing->dropped = missing->dropped && window.since < trace_covered_since(trace);
	if (info->live || info->start == TIME_MIN)
		return;
	missing->uncovered =
		(window.since != TIME_MIN && window.since < trace_covered_since(trace)) ||
		window.since > info->end || (tally->until_is_wall && window.until > info->end);
}

struct missing missing_from(const struct trace *trace)
{
	const struct trace_info *info = &trace->info;
	struct missing missing = {
		.start = trace_covered_since(trace),
		.end = info->end,
		.gaps = info->gaps,
		.gaps_uncounted = info->gaps_uncounted,
		.lost = info->lost,
		.damaged = info->damaged,
		.dropped = trace_is_wrapped(trace) || trace_covered_since(trace) > info->start,
		.filtered = info->filtered,
		.incomplete = trace_fact(trace, FACT_INCOMPLETE),
	};

	if (info->window.kept)
		narrow_to_window(&missing, trace);
	return missing;
}

/* Puts "; " between the clauses that follow `start`. */
static void add_clause(struct buffer *out, size_t start, const char *clause)
{
	buffer_printf(out, "%s%s", out->size > start ? "; " : "", clause);
}

void missing_describe(const struct missing *missing, struct buffer *out)
{
	size_t start = out->size;

	if (missing->lost)
		buffer_printf(out, "%s%s events lost", missing->gaps_uncounted ? "more than " : "",
			      count_text(missing->lost).text);
	else if (missing->gaps)
		add_clause(out, start, "an unknown number of events lost");
	else if (missing->cut_off)
		add_clause(out, start, "some calls or I/Os ran on into a later gap");
	if (missing->damaged)
		add_clause(out, start, "cut short or damaged");
	if (missing->incomplete) {
		add_clause(out, start, "the kernel did not give all events of ");
		escape_text(out, missing->incomplete, strlen(missing->incomplete));
	}
	if (missing->uncovered)
		add_clause(out, start, "the trace does not cover all of the time asked for");
	if (out->size == start)
		add_clause(out, start,
			   missing->dropped ? "nothing lost in that time" : "nothing lost");
	if (missing->dropped)
		add_clause(out, start, "earlier events were dropped");
	if (missing->filtered) {
		add_clause(out, start, "filtered by ");
		escape_text(out, missing->filtered, strlen(missing->filtered));
	}
}

static void warn_of_gaps(struct trace *trace, const struct missing *missing)
{
	const char *gaps = missing->gaps == 1 ? "gap" : "gaps";

	if (missing->lost)
		trace_warn(trace, "%s%s events were lost in %s %s, so the answer is incomplete",
			   missing->gaps_uncounted ? "at least " : "",
			   count_text(missing->lost).text, count_text(missing->gaps).text, gaps);
	else if (missing->gaps)
		trace_warn(trace, "events were lost in %s %s, so the answer is incomplete",
			   count_text(missing->gaps).text, gaps);
	else if (missing->cut_off)
		trace_warn(trace, "calls or I/Os that began in the window ran on into a later gap, "
				  "so their ends are not known");
}

static void warn_of_uncovered(struct trace *trace)
{
	const struct trace_info *info = &trace->info;
	int64_t start = trace_covered_since(trace), end = MAX(start, info->end);

	if (info->wall_start)
		trace_warn(trace,
			   "the trace does not cover all of the time asked for: it has %s, from %s "
			   "to %s",
			   duration_text(wrapping_sub(end, start)).text,
			   wall_text(trace_wall_time(trace, start)).text,
			   wall_text(trace_wall_time(trace, end)).text);
	else if (start > info->start)
		trace_warn(trace, "the trace does not cover the time asked for: it has %s to %s",
			   duration_text(wrapping_sub(start, info->start)).text,
			   duration_text(wrapping_sub(end, info->start)).text);
	else
		trace_warn(trace, "the trace does not cover the time asked for: it ends after %s",
			   duration_text(wrapping_sub(end, info->start)).text);
}

/* The times of the first few pauses that the window has. */
static void warn_of_pauses(struct trace *trace, const struct missing *missing)
{
	size_t count = 0;

	for (size_t i = 0; i < trace->info.pauses.count; i++) {
		const struct pause *pause = &trace->info.pauses.items[i];

		if (pause->until < missing->start || pause->since >= missing->end ||
		    ++count > PAUSES_TOLD_MAX)
			continue;
		trace_warn(trace, "the recorder was restarted, and has nothing from %s to %s (%s)",
			   wall_text(trace_wall_time(trace, pause->since)).text,
			   wall_text(trace_wall_time(trace, pause->until)).text,
			   duration_text(wrapping_sub(pause->until, pause->since)).text);
	}
	if (count > PAUSES_TOLD_MAX)
		trace_warn(trace,
			   "it was restarted %zu more times (report -e trace.lost lists all)",
			   count - PAUSES_TOLD_MAX);
}

void missing_warn(struct trace *trace)
{
	struct missing missing = missing_from(trace);

	warn_of_pauses(trace, &missing);
	warn_of_gaps(trace, &missing);
	if (missing.incomplete && !trace->info.live)
		trace_warn(trace, "the kernel did not give all events of %s when this was recorded",
			   missing.incomplete);
	if (missing.uncovered)
		warn_of_uncovered(trace);
	if (trace->info.late)
		trace_warn(trace, "%s events came late, and are out of time order",
			   count_text(trace->info.late).text);
}

/* Cuts batches where an interval ends. */
#include "answers/intervals.h"

#include "base/units.h"

#define STEPS_MAX 1000000

/* An interval without rows is shown only live, as a sign of life, or if there is no other. */
static int end_interval(struct intervals *intervals, bool last, struct error *err)
{
	struct answer *answer = intervals->answer;

	answer_finish(answer);
	if (answer->rows.count)
		intervals->any_rows = true;
	else if (last ? intervals->any_rows : !answer->trace->info.live)
		return 0;
	int result = intervals->show(intervals->context, answer, err);

	answer_clear(answer);
	return result;
}

static void begin(struct intervals *intervals)
{
	struct answer *answer = intervals->answer;

	if (!intervals->begun) {
		answer->start = window_start(selection_window(intervals->selection, answer->trace),
					     answer->trace);
		answer->end = saturating_add(answer->start, intervals->length_ns);
		intervals->begun = true;
	}
}

/* Makes the interval at hand the one that holds `time`. */
static int move_to(struct intervals *intervals, int64_t time, struct error *err)
{
	struct answer *answer = intervals->answer;

	begin(intervals);
	if (time < answer->end || answer->end == TIME_MAX)
		return 0;
	if (end_interval(intervals, false, err) < 0)
		return -1;
	uint64_t into = (uint64_t)wrapping_sub(time, answer->end) % (uint64_t)intervals->length_ns;

	answer->start = wrapping_sub(time, (int64_t)into);
	answer->end = saturating_add(answer->start, intervals->length_ns);
	return 0;
}

/* The same for a question that divides time, which may have rows in each interval on the way. */
static int step_to(struct intervals *intervals, int64_t time, struct error *err)
{
	const struct answer *answer = intervals->answer;

	if (time > answer->start &&
	    (uint64_t)wrapping_sub(time, answer->start) / (uint64_t)intervals->length_ns >
		    STEPS_MAX)
		return error_usage(err,
				   "--interval: this section takes at most %s of them (make it "
				   "longer, or use --since and --until)",
				   count_text(STEPS_MAX).text);
	while (time >= answer->end && answer->end != TIME_MAX)
		if (move_to(intervals, answer->end, err) < 0)
			return -1;
	return 0;
}

static int add_divided(struct intervals *intervals, const struct batch *batch, struct error *err)
{
	const struct trace *trace = batch->trace;

	if (trace->info.start == TIME_MIN)
		return 0;
	begin(intervals);
	answer_add(intervals->answer, batch);
	if (!trace->info.live || batch->watermark == TIME_MAX)
		return 0;
	return step_to(
		intervals,
		MIN(batch->watermark, selection_window(intervals->selection, trace).until - 1),
		err);
}

/* When an event happened, or a result ended. */
static int64_t time_of(const struct batch *batch, uint32_t index)
{
	type_id type = batch->type[index];
	int field = SYSCALLS_DURATION;

	if (index < batch->first_result)
		return batch->time[index];
	if (type == RESULT_IOS)
		field = IOS_Q2C;
	else if (type == RESULT_REQUESTS)
		field = REQUESTS_D2C;
	else if (type != RESULT_SYSCALLS)
		field = type_field(trace_type(batch->trace, type), "duration");
	if (field < 0)
		return batch->time[index];
	return saturating_add(batch->time[index],
			      (int64_t)row_get(batch_row(batch, index), (unsigned)field));
}

/* Adds what belongs to the interval at hand, from `first` on. Returns where it stopped. */
static uint32_t add_run(struct answer *answer, const struct batch *batch, uint32_t first,
			uint32_t limit)
{
	uint32_t end = first;

	while (end < limit && (time_of(batch, end) < answer->end || answer->end == TIME_MAX))
		end++;
	answer_add_part(answer, batch, first, end);
	return end;
}

int intervals_add(struct intervals *intervals, const struct batch *batch, struct error *err)
{
	const struct trace_info *info = &batch->trace->info;
	uint32_t event = 0, result = batch->first_result;

	if (!intervals->length_ns) {
		answer_add(intervals->answer, batch);
		return 0;
	}
	if (intervals->answer->question->divides_time)
		return add_divided(intervals, batch, err);
	while (event < batch->first_result || result < batch->count) {
		int64_t next = event < batch->first_result ? batch->time[event] : TIME_MAX;

		if (result < batch->count)
			next = MIN(next, time_of(batch, result));
		if (move_to(intervals, next, err) < 0)
			return -1;
		event = add_run(intervals->answer, batch, event, batch->first_result);
		result = add_run(intervals->answer, batch, result, batch->count);
	}
	if (!info->live || info->start == TIME_MIN || batch->watermark == TIME_MAX)
		return 0;
	return move_to(intervals, batch->watermark, err);
}

/* The last interval stops where the trace or the window does. */
int intervals_finish(struct intervals *intervals, struct error *err)
{
	struct answer *answer = intervals->answer;
	struct window window = selection_window(intervals->selection, answer->trace);
	int64_t end = MIN(saturating_add(answer->trace->info.end, 1), window.until);

	if (intervals->begun && answer->question->divides_time &&
	    step_to(intervals, end - 1, err) < 0)
		return -1;
	if (!intervals->begun)
		answer->start = answer->end = window_start(window, answer->trace);
	if (end > answer->start && (end < answer->end || !intervals->begun))
		answer->end = end;
	if (end_interval(intervals, true, err) < 0)
		return -1;
	if (!intervals->any_rows && answer->question->if_empty)
		answer->question->if_empty(answer);
	return 0;
}

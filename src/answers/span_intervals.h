/*
 * Shares threads' spans out among intervals. A span is known only at its end, by when it may reach
 * back over many. So an interval's sums wait here until it is asked for, and a long span is one
 * entry.
 */
#pragma once

#include "stages/waits/spans.h"

struct span_intervals *span_intervals_create(struct trace *trace, int64_t length_ns);
void span_intervals_destroy(struct span_intervals *intervals);

/* `next` is the start of the first interval that has not been taken. What lies before it is left
 * out. */
void span_intervals_add(struct span_intervals *intervals, int64_t next, struct window stretch,
			task_info_id who, enum span_state state);

struct state_time {
	task_info_id who;
	enum span_state state;
	int64_t ns;
};

/* The times in the interval that begins at `start`. Take each in turn. Good until the next call. */
const struct state_time *span_intervals_take(struct span_intervals *intervals, int64_t start,
					     size_t *count);

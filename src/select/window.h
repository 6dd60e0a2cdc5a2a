/* A stretch of a trace's clock, from `since` up to, and without, `until`. */
#pragma once

#include "event/trace.h"

struct window {
	int64_t since; /* TIME_MIN for no limit */
	int64_t until; /* TIME_MAX for no limit */
};

static inline bool window_holds(struct window window, int64_t time)
{
	return time >= window.since && (time < window.until || window.until == TIME_MAX);
}

/* Whether any moment from `first` to `last`, both included, is in the window. */
static inline bool window_touches(struct window window, int64_t first, int64_t last)
{
	return last >= window.since && (first < window.until || window.until == TIME_MAX);
}

/* Where an answer begins: at the window or the trace, whichever is later. TIME_MIN if unknown. */
static inline int64_t window_start(struct window window, const struct trace *trace)
{
	return MAX(window.since, trace_covered_since(trace));
}

/* Where it ends, as far as the trace has been read. */
static inline int64_t window_end(struct window window, const struct trace *trace)
{
	return MAX(MIN(window.until, trace->info.end), window_start(window, trace));
}

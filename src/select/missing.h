/*
 * What is missing from an answer, and which time it covers. Every output that says "nothing lost",
 * or the opposite, draws from here, and not from the trace's own counts, which know no window.
 */
#pragma once

#include "select/selection.h"

struct missing {
	/* The time that the answer covers: the window, as far as the trace has it. Or TIME_MIN. */
	int64_t start, end;
	/* The gaps that touch the window, those among them of unknown size, and their events. */
	uint64_t gaps, gaps_uncounted, lost;
	bool cut_off;   /* a call or an I/O that began in the window ran on into a later gap */
	bool damaged;   /* the input is cut short or damaged, or was made from such a one */
	bool dropped;   /* a ring or rotation has dropped what came before the answer */
	bool uncovered; /* the user named a time that the trace does not reach */
	const char *filtered;   /* the filters that made the file, or NULL */
	const char *incomplete; /* the groups of which its kernel could not give all, or NULL */
};

/* As far as the trace has been read. */
struct missing missing_from(const struct trace *trace);

/* Whether events are missing by accident. What a ring or a filter left out was meant. */
static inline bool missing_by_accident(const struct missing *missing)
{
	return missing->gaps || missing->cut_off || missing->damaged || missing->incomplete;
}

static inline bool missing_anything(const struct missing *missing)
{
	return missing_by_accident(missing) || missing->dropped || missing->uncovered ||
	       missing->filtered;
}

/* For a heading: "nothing lost", or such as "12 events lost; cut short or damaged". Escaped. */
void missing_describe(const struct missing *missing, struct buffer *out);
/* A warning for each thing that is missing, but for damage, which is told where it is found. */
void missing_warn(struct trace *trace);

/* Whether the gap that a trace.lost ends reaches into a window. It is stamped at its end. */
bool gap_touches(struct window window, const struct batch *batch, uint32_t event);

/* For the selector, which keeps the tally. */
void missing_set_window(struct trace *trace, const struct selection *selection);
void missing_count_gaps(struct trace *trace, const struct batch *batch);

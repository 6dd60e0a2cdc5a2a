/*
 * What is missing from an answer. Every output that says "nothing lost", or the opposite, draws
 * from here, and not from the trace's own counts, which know no window.
 */
#pragma once

#include "base/buffer.h"
#include "event/trace.h"

struct missing {
	/* The gaps that touch the window, those among them of unknown size, and their events. */
	uint64_t gaps, gaps_uncounted, lost;
	bool damaged;         /* the input is cut short or damaged, or was made from such a one */
	bool dropped;         /* a ring or rotation has dropped what came before the answer */
	const char *filtered; /* the filters that made the file, or NULL */
};

/* As far as the trace has been read. */
struct missing missing_from(const struct trace *trace);

/* Whether events are missing by accident. What a ring or a filter left out was meant. */
static inline bool missing_by_accident(const struct missing *missing)
{
	return missing->gaps || missing->damaged;
}

/* For a heading: "nothing lost", or such as "12 events lost; cut short or damaged". Escaped. */
void missing_describe(const struct missing *missing, struct buffer *out);

/* What an event chunk says of itself before its events, and the index of several in a row. */
#pragma once

#include "base/buffer.h"
#include "event/trace.h"

#define STRETCHES_MAX 16

/* From `first` to `last`, both included. */
struct stretch {
	int64_t first, last;
};

/* Times in order, as a few stretches. Beyond STRETCHES_MAX, the nearest two become one. */
struct stretches {
	uint32_t count;
	struct stretch items[STRETCHES_MAX];
};

void stretches_add(struct stretches *stretches, struct stretch added);
bool stretches_meet(const struct stretches *stretches, struct stretch other);

/* Where the things that a span's events continue or end began, in earlier chunks. */
struct lookback {
	/* By enum follow, the earliest such time: TIME_MAX for none, TIME_MIN if it is unknown. */
	int64_t since[FOLLOW_KINDS];
	/* For system calls, which may be open for hours: the very chunks. */
	struct stretches calls;
};

/* One that leads to the very start. */
struct lookback lookback_unknown(void);

struct span {
	unsigned version;  /* of the format */
	uint64_t sequence; /* of the first chunk; they count from 0 through the whole recording */
	uint64_t events, lost, gaps, gaps_uncounted;
	int64_t first, last; /* the least and the greatest time, if there are events */
	int64_t watermark;
	struct lookback lookback;
};

/* A span of no events. Its times are the extremes that span_join leaves out. */
struct span span_empty(uint64_t sequence, int64_t watermark);
void span_write(struct buffer *out, const struct span *span);
bool span_read(struct cursor *in, struct span *span);
/* The extremes, which mean "unknown" or "none", stay as they are. */
static inline int64_t time_shifted(int64_t time, int64_t shift)
{
	if (time == TIME_MIN || time == TIME_MAX || !shift)
		return time;
	return MAX(TIME_MIN + 1, MIN(saturating_add(time, shift), TIME_MAX - 1));
}

/* Moves all of its times. */
void span_shift(struct span *span, int64_t shift);
/* Extends a span by the one after it. */
void span_join(struct span *span, const struct span *next);

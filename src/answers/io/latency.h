/* The answer `latency`: a row, with a histogram of nanoseconds, for each device and phase. */
#pragma once

#include "base/histogram.h"

/* In btt's order, with q2d added. */
enum latency_phase {
	PHASE_Q2Q,
	PHASE_Q2A,
	PHASE_Q2G,
	PHASE_G2I,
	PHASE_Q2M,
	PHASE_I2D,
	PHASE_M2D,
	PHASE_Q2D,
	PHASE_D2C, /* for each request, from its last issue; the others are for each I/O */
	PHASE_Q2C,
	LATENCY_PHASES,
};

/* The first two columns. */
enum {
	LATENCY_DEVICE,
	LATENCY_PHASE
};

#define OCTAVES 64

/* Counts by powers of two: octave n holds the values from 2^n up to 2^(n+1), and the first 0. */
struct octaves {
	uint64_t counts[OCTAVES], largest;
	unsigned first, end;
};

struct octaves octaves_of(const struct histogram *histogram);

static inline uint64_t octave_start(unsigned octave)
{
	if (octave >= OCTAVES - 1)
		return INT64_MAX;
	return octave ? BIT(octave) : 0;
}

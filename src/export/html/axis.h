/*
 * Amounts over time, in bounded memory. All series of a time axis share its steps, which double in
 * length whenever the trace outgrows them, so the trace's end need not be known.
 */
#pragma once

#include "event/batch.h"

#define AXIS_STEPS 256

typedef uint32_t series_id; /* 0 is none yet */

struct series {
	uint64_t amounts[AXIS_STEPS];
};

/* Set `origin`, and zero the rest. */
struct axis {
	int64_t origin;
	unsigned shift; /* a step is 1 << shift nanoseconds */
	VECTOR(struct series) all;
};

void axis_free(struct axis *axis);
/* Doubles the steps, once, if they do not reach `time`. Returns whether it did. */
bool axis_grow(struct axis *axis, int64_t time);

/* A time that is not covered counts as the nearest one that is. */
static inline unsigned axis_step(const struct axis *axis, int64_t time)
{
	uint64_t offset = time > axis->origin ? (uint64_t)time - (uint64_t)axis->origin : 0;

	return (unsigned)MIN(offset >> axis->shift, AXIS_STEPS - 1);
}

/* Events, or results, that follow each other in a batch and began in one step. */
struct step_run {
	uint32_t first, end;
	unsigned step;
};

struct step_runs {
	VECTOR(struct step_run) all;
};

/* Cuts a whole batch into runs, which replace those in `runs`. */
void axis_find_runs(const struct axis *axis, const struct batch *batch, struct step_runs *runs);

series_id axis_new_series(struct axis *axis);

static inline void axis_add(struct axis *axis, series_id *series, unsigned step, uint64_t amount)
{
	if (UNLIKELY(!*series))
		*series = axis_new_series(axis);
	axis->all.items[*series].amounts[step] += amount;
}

/* As a JSON array, without the zeros at its end. */
void series_write(struct buffer *out, const struct series *series);

/* A heat map: a series for each band of durations, two bands to each power of two. */
#define HEAT_BANDS 128

struct heat {
	series_id bands[HEAT_BANDS];
};

static inline void heat_add(struct heat *heat, struct axis *axis, unsigned step,
			    uint64_t duration_ns)
{
	unsigned shift = 62 - (unsigned)__builtin_clzll(duration_ns | 2);

	axis_add(axis, &heat->bands[2 * (uint64_t)shift + (duration_ns >> shift)], step, 1);
}

/* The shortest duration in a band. */
uint64_t heat_band_start(unsigned band);

/*
 * A histogram of non-negative values whose percentiles are off by less than 1%. Each power of two
 * has 64 buckets. A zeroed one is empty.
 */
#pragma once

#include "base/vector.h"

#define HISTOGRAM_STEP_BITS 6

struct histogram {
	uint64_t count, sum, min, max;
	VECTOR(uint64_t) buckets;
};

static inline size_t histogram_bucket(uint64_t value)
{
	unsigned shift = 63 - HISTOGRAM_STEP_BITS -
			 (unsigned)__builtin_clzll(value | BIT(HISTOGRAM_STEP_BITS));

	return ((size_t)shift << HISTOGRAM_STEP_BITS) + (value >> shift);
}

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
	if (!histogram->count++ || value < histogram->min)
		histogram->min = value;
	histogram->max = MAX(histogram->max, value);
	histogram->sum += value;
	++*VECTOR_AT(histogram->buckets, histogram_bucket(value));
}

/* The same for many values, and faster. */
void histogram_add_all(struct histogram *histogram, const uint64_t *values, size_t count);

/* The smallest value that falls in a bucket. */
uint64_t histogram_bucket_start(size_t bucket);
/* By nearest rank; `percent` is 0 to 100. */
uint64_t histogram_percentile(const struct histogram *histogram, double percent);
void histogram_free(struct histogram *histogram);

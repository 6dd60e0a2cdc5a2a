/* Reads percentiles out of a histogram. */
#include "base/histogram.h"

static unsigned bucket_shift(size_t bucket)
{
	return (unsigned)MAX(bucket >> HISTOGRAM_STEP_BITS, 1) - 1;
}

void histogram_add_all(struct histogram *histogram, const uint64_t *values, size_t count)
{
	uint64_t min = histogram->count ? histogram->min : UINT64_MAX, max = histogram->max,
		 sum = 0;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		min = MIN(min, values[i]);
		max = MAX(max, values[i]);
		sum += values[i];
	}
	(void)VECTOR_AT(histogram->buckets, histogram_bucket(max));
	uint64_t *buckets = histogram->buckets.items;

	for (size_t i = 0; i < count; i++)
		buckets[histogram_bucket(values[i])]++;
	histogram->count += count;
	histogram->sum += sum;
	histogram->min = min;
	histogram->max = max;
}

uint64_t histogram_bucket_start(size_t bucket)
{
	unsigned shift = bucket_shift(bucket);

	return (uint64_t)(bucket - ((size_t)shift << HISTOGRAM_STEP_BITS)) << shift;
}

uint64_t histogram_percentile(const struct histogram *histogram, double percent)
{
	uint64_t seen = 0;

	for (size_t i = 0; i < histogram->buckets.count; i++) {
		seen += histogram->buckets.items[i];
		if (seen && (double)seen * 100 >= percent * (double)histogram->count) {
			uint64_t middle = histogram_bucket_start(i) + BIT(bucket_shift(i)) / 2;

			return MAX(histogram->min, MIN(middle, histogram->max));
		}
	}
	return histogram->max;
}

void histogram_free(struct histogram *histogram)
{
	VECTOR_FREE(histogram->buckets);
	*histogram = (struct histogram){ 0 };
}

/* Keeps a time axis's series as its steps grow. */
#include "export/html/axis.h"

#include "base/digits.h"

void axis_free(struct axis *axis)
{
	VECTOR_FREE(axis->all);
}

static void fold(struct series *series)
{
	for (size_t step = 0; step < AXIS_STEPS; step++)
		series->amounts[step] =
			step < AXIS_STEPS / 2
				? series->amounts[2 * step] + series->amounts[2 * step + 1]
				: 0;
}

bool axis_grow(struct axis *axis, int64_t time)
{
	uint64_t offset = time > axis->origin ? (uint64_t)time - (uint64_t)axis->origin : 0;

	if (offset >> axis->shift < AXIS_STEPS)
		return false;
	for (size_t i = 0; i < axis->all.count; i++)
		fold(&axis->all.items[i]);
	axis->shift++;
	return true;
}

static void add_runs(const struct axis *axis, const int64_t *times, uint32_t first, uint32_t limit,
		     struct step_runs *runs)
{
	uint64_t length = BIT(axis->shift);

	for (uint32_t end; first < limit; first = end) {
		unsigned step = axis_step(axis, times[first]);
		uint64_t start = (uint64_t)axis->origin + step * length;

		for (end = first + 1; end < limit && (uint64_t)times[end] - start < length;)
			end++;
		*VECTOR_ADD(runs->all) = (struct step_run){ first, end, step };
	}
}

void axis_find_runs(const struct axis *axis, const struct batch *batch, struct step_runs *runs)
{
	runs->all.count = 0;
	add_runs(axis, batch->time, 0, batch->first_result, runs);
	add_runs(axis, batch->time, batch->first_result, batch->count, runs);
}

series_id axis_new_series(struct axis *axis)
{
	size_t id = MAX(axis->all.count, 1);

	(void)VECTOR_AT(axis->all, id);
	return (series_id)id;
}

void series_write(struct buffer *out, const struct series *series)
{
	size_t count = AXIS_STEPS;

	while (count && !series->amounts[count - 1])
		count--;
	buffer_add_char(out, '[');
	for (size_t step = 0; step < count; step++) {
		if (step)
			buffer_add_char(out, ',');
		buffer_commit(out,
			      put_uint(buffer_reserve(out, DIGITS_ROOM), series->amounts[step]));
	}
	buffer_add_char(out, ']');
}

uint64_t heat_band_start(unsigned band)
{
	return band < 2 ? band : (uint64_t)(2 + band % 2) << (band / 2 - 1);
}

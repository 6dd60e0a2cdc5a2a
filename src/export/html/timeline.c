/* Keeps a timeline's series as its steps grow. */
#include "export/html/timeline.h"

#include "base/digits.h"

void timeline_free(struct timeline *timeline)
{
	VECTOR_FREE(timeline->all);
}

static void fold(struct series *series)
{
	for (size_t step = 0; step < TIMELINE_STEPS; step++)
		series->amounts[step] =
			step < TIMELINE_STEPS / 2
				? series->amounts[2 * step] + series->amounts[2 * step + 1]
				: 0;
}

void timeline_cover(struct timeline *timeline, int64_t time)
{
	uint64_t offset = time > timeline->origin ? (uint64_t)time - (uint64_t)timeline->origin : 0;

	for (; offset >> timeline->shift >= TIMELINE_STEPS; timeline->shift++)
		for (size_t i = 0; i < timeline->all.count; i++)
			fold(&timeline->all.items[i]);
}

series_id timeline_new_series(struct timeline *timeline)
{
	size_t id = MAX(timeline->all.count, 1);

	(void)VECTOR_AT(timeline->all, id);
	return (series_id)id;
}

void series_write(struct buffer *out, const struct series *series)
{
	size_t count = TIMELINE_STEPS;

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

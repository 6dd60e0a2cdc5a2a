/* Keeps the history in batches of one size, so that the oldest is dropped whole and used again. */
#include "answers/watch/history.h"

#include "base/search.h"

#define SEGMENT_EVENTS 2048

void history_add(struct history *history, const struct batch *batch, uint32_t event)
{
	if (history->end++ % SEGMENT_EVENTS == 0)
		*VECTOR_ADD(history->segments) =
			history->spare ? TAKE(history->spare) : batch_create(batch->trace);
	struct batch *segment = history->segments.items[history->segments.count - 1];

	batch_copy(segment, batch, event);
	segment->first_result = segment->count;
}

void history_forget_before(struct history *history, uint64_t number)
{
	struct batch **segments = history->segments.items;
	size_t dropped = 0;

	for (; history->first + SEGMENT_EVENTS <= number; history->first += SEGMENT_EVENTS) {
		if (history->spare)
			batch_destroy(history->spare);
		history->spare = segments[dropped++];
		batch_clear(history->spare);
	}
	history->segments.count -= dropped;
	if (dropped)
		memmove(segments, segments + dropped, history->segments.count * sizeof(*segments));
}

const struct batch *history_at(const struct history *history, uint64_t number, uint32_t *index)
{
	*index = number % SEGMENT_EVENTS;
	return history->segments.items[(number - history->first) / SEGMENT_EVENTS];
}

int64_t history_time(const struct history *history, uint64_t number)
{
	uint32_t index;
	const struct batch *segment = history_at(history, number, &index);

	return segment->time[index];
}

uint64_t history_find(const struct history *history, int64_t time)
{
	return history->first + COUNT_WHILE(history->end - history->first, i,
					    history_time(history, history->first + i) < time);
}

void history_keep(const struct history *history)
{
	for (size_t i = 0; i < history->segments.count; i++)
		batch_keep(history->segments.items[i]);
}

void history_free(struct history *history)
{
	for (size_t i = 0; i < history->segments.count; i++)
		batch_destroy(history->segments.items[i]);
	if (history->spare)
		batch_destroy(history->spare);
	VECTOR_FREE(history->segments);
}

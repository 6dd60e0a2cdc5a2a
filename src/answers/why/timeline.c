/* Each stretch is stored as its length and its label. A hole is a stretch of LABEL_NONE. */
#include "answers/why/timeline.h"

#include "base/search.h"

#define STRETCHES_PER_MARK 32

static inline void append(struct timeline *timeline, int64_t end, uint32_t label)
{
	if (timeline->count++ % STRETCHES_PER_MARK == 0)
		*VECTOR_ADD(timeline->marks) =
			(struct timeline_mark){ timeline->end, timeline->bytes.size };
	char *at = buffer_reserve(&timeline->bytes, (size_t)2 * VARINT_MAX);

	at = put_varint(at, (uint64_t)wrapping_sub(end, timeline->end));
	buffer_commit(&timeline->bytes, put_varint(at, label));
	timeline->end = end;
}

void timeline_add(struct timeline *timeline, int64_t start, int64_t end, uint32_t label)
{
	timeline->open.label = LABEL_NONE;
	if (!timeline->count)
		timeline->end = start;
	if (end <= start || end <= timeline->end)
		return;
	if (start > timeline->end)
		append(timeline, start, LABEL_NONE);
	append(timeline, end, label);
}

void timeline_add_open(struct timeline *timeline, int64_t start, int64_t end, uint32_t label)
{
	timeline->open =
		(struct stretch){ timeline->count ? MAX(start, timeline->end) : start, end, label };
}

static struct stretch after_last(const struct timeline *timeline, int64_t time)
{
	struct stretch open = timeline->open;
	int64_t start = timeline->count ? timeline->end : INT64_MIN;

	if (open.label == LABEL_NONE || time >= open.end)
		return (struct stretch){ start, INT64_MAX, LABEL_NONE };
	return time < open.start ? (struct stretch){ start, open.start, LABEL_NONE } : open;
}

/* The bytes are this file's own, so they need no checks. */
static inline uint64_t take_varint(const uint8_t **at)
{
	uint64_t value = 0;

	for (unsigned shift = 0;; shift += 7) {
		uint64_t byte = *(*at)++;

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
}

static inline void advance(const struct timeline *timeline, struct timeline_cursor *cursor)
{
	const uint8_t *bytes = (const uint8_t *)timeline->bytes.data, *at = bytes + cursor->next;

	cursor->stretch.start = cursor->stretch.end;
	cursor->stretch.end = wrapping_add(cursor->stretch.start, (int64_t)take_varint(&at));
	cursor->stretch.label = (uint32_t)take_varint(&at);
	cursor->next = (size_t)(at - bytes);
}

/* A cursor whose next stretch is that of the last mark at or before the time. */
static struct timeline_cursor from_mark(const struct timeline *timeline, int64_t time)
{
	const struct timeline_mark *marks = timeline->marks.items;
	size_t last = COUNT_WHILE(timeline->marks.count - 1, i, marks[i + 1].start <= time);

	return (struct timeline_cursor){ { .end = marks[last].start }, marks[last].offset };
}

struct stretch timeline_at(struct timeline *timeline, int64_t time)
{
	struct timeline_cursor cursor = timeline->last_found;
	const unsigned nearby = 8;

	if (!timeline->count || time >= timeline->end)
		return after_last(timeline, time);
	if (!cursor.next || time < cursor.stretch.start) {
		if (time < timeline->marks.items[0].start)
			return (struct stretch){ INT64_MIN, timeline->marks.items[0].start,
						 LABEL_NONE };
		cursor = from_mark(timeline, time);
	}
	for (unsigned steps = 0; cursor.stretch.end <= time; steps++) {
		if (UNLIKELY(steps == nearby))
			cursor = from_mark(timeline, time);
		advance(timeline, &cursor);
	}
	timeline->last_found = cursor;
	return cursor.stretch;
}

void timeline_free(struct timeline *timeline)
{
	buffer_free(&timeline->bytes);
	VECTOR_FREE(timeline->marks);
	*timeline = (struct timeline){ 0 };
}

/* Writes, reads and joins spans. */
#include "store/span.h"

#include "store/chunk.h"

/* A zero spelled in two bytes, which no span of version 1 begins with. */
#define VERSION_MARK "\x80\x00"
#define VERSION_MARK_SIZE 2

static uint64_t distance(struct stretch earlier, struct stretch later)
{
	return earlier.last < later.first ? (uint64_t)later.first - (uint64_t)earlier.last : 0;
}

void stretches_add(struct stretches *stretches, struct stretch added)
{
	struct stretch all[STRETCHES_MAX + 1];
	uint32_t count = stretches->count, place = count;

	memcpy(all, stretches->items, count * sizeof(*all));
	for (; place && all[place - 1].first > added.first; place--)
		all[place] = all[place - 1];
	all[place] = added;
	count++;
	while (count > 1) {
		uint32_t nearest = 0;

		for (uint32_t i = 1; i + 1 < count; i++)
			if (distance(all[i], all[i + 1]) < distance(all[nearest], all[nearest + 1]))
				nearest = i;
		if (count <= STRETCHES_MAX && distance(all[nearest], all[nearest + 1]))
			break;
		all[nearest].last = MAX(all[nearest].last, all[nearest + 1].last);
		count--;
		for (uint32_t i = nearest + 1; i < count; i++)
			all[i] = all[i + 1];
	}
	stretches->count = count;
	memcpy(stretches->items, all, count * sizeof(*all));
}

bool stretches_meet(const struct stretches *stretches, struct stretch other)
{
	for (uint32_t i = 0; i < stretches->count; i++)
		if (stretches->items[i].first <= other.last &&
		    stretches->items[i].last >= other.first)
			return true;
	return false;
}

struct span span_empty(uint64_t sequence, int64_t watermark)
{
	struct span span = { KTR_VERSION, sequence, .first = TIME_MAX, .last = TIME_MIN,
			     .watermark = watermark };

	for (int kind = 0; kind < FOLLOW_KINDS; kind++)
		span.lookback.since[kind] = TIME_MAX;
	return span;
}

static void stretches_write(struct buffer *out, const struct stretch *items, size_t count,
			    int64_t base)
{
	buffer_add_varint(out, count);
	for (size_t i = 0; i < count; i++) {
		buffer_add_signed(out, wrapping_sub(items[i].first, base));
		buffer_add_signed(out, wrapping_sub(items[i].last, items[i].first));
	}
}

void span_write(struct buffer *out, const struct span *span)
{
	const struct lookback *lookback = &span->lookback;
	const uint64_t counts[] = { span->sequence, span->events, span->lost, span->gaps,
				    span->gaps_uncounted };
	const int64_t times[] = { span->first, span->last, span->watermark };

	buffer_add(out, VERSION_MARK, VERSION_MARK_SIZE);
	buffer_add_varint(out, KTR_VERSION);
	for (size_t i = 0; i < ARRAY_COUNT(counts); i++)
		buffer_add_varint(out, counts[i]);
	for (size_t i = 0; i < ARRAY_COUNT(times); i++)
		buffer_add_signed(out, times[i]);
	buffer_add_varint(out, FOLLOW_KINDS);
	for (int kind = 0; kind < FOLLOW_KINDS; kind++) {
		struct stretch all = { lookback->since[kind], span->first };

		if (kind == FOLLOW_CALLS)
			stretches_write(out, lookback->calls.items, lookback->calls.count,
					span->first);
		else
			stretches_write(out, &all, all.first != TIME_MAX, span->first);
	}
}

static void look_back_to(struct lookback *lookback, uint64_t kind, struct stretch stretch)
{
	if (kind < FOLLOW_KINDS)
		lookback->since[kind] = MIN(lookback->since[kind], stretch.first);
	if (kind == FOLLOW_CALLS)
		stretches_add(&lookback->calls, stretch);
}

struct lookback lookback_unknown(void)
{
	struct lookback lookback = { 0 };

	for (int kind = 0; kind < FOLLOW_KINDS; kind++)
		look_back_to(&lookback, kind, (struct stretch){ TIME_MIN, TIME_MAX });
	return lookback;
}

static bool lookback_read(struct cursor *in, struct span *span)
{
	uint64_t kinds, count;
	int64_t first, length;

	if (!cursor_varint(in, &kinds))
		return false;
	for (uint64_t kind = 0; kind < kinds; kind++) {
		if (!cursor_varint(in, &count))
			return false;
		for (; count; count--) {
			if (!cursor_signed(in, &first) || !cursor_signed(in, &length))
				return false;
			first = wrapping_add(span->first, first);
			look_back_to(&span->lookback, kind,
				     (struct stretch){ first, wrapping_add(first, length) });
		}
	}
	for (uint64_t kind = kinds; kind < FOLLOW_KINDS; kind++)
		look_back_to(&span->lookback, kind, (struct stretch){ TIME_MIN, TIME_MAX });
	return true;
}

/* Version 1 has one time, which is for calls and functions. */
static bool lookback_read_version_1(struct cursor *in, struct span *span)
{
	struct stretch calls = { 0, TIME_MAX }, unknown = { TIME_MIN, TIME_MAX };

	if (!cursor_signed(in, &calls.first))
		return false;
	for (int kind = 0; kind < FOLLOW_KINDS; kind++)
		look_back_to(&span->lookback, kind, kind <= FOLLOW_FUNCTIONS ? calls : unknown);
	return true;
}

bool span_read(struct cursor *in, struct span *span)
{
	uint64_t version = 1;

	if (cursor_left(in) >= VERSION_MARK_SIZE &&
	    !memcmp(in->at, VERSION_MARK, VERSION_MARK_SIZE) &&
	    (!cursor_skip(in, VERSION_MARK_SIZE) || !cursor_varint(in, &version) ||
	     version != KTR_VERSION))
		return false;
	*span = span_empty(0, 0);
	span->version = (unsigned)version;
	if (!cursor_varint(in, &span->sequence) || !cursor_varint(in, &span->events) ||
	    !cursor_varint(in, &span->lost) || !cursor_varint(in, &span->gaps) ||
	    !cursor_varint(in, &span->gaps_uncounted) || !cursor_signed(in, &span->first) ||
	    !cursor_signed(in, &span->last) || !cursor_signed(in, &span->watermark))
		return false;
	if (version == 1)
		return lookback_read_version_1(in, span);
	return lookback_read(in, span);
}

void span_shift(struct span *span, int64_t shift)
{
	struct lookback *lookback = &span->lookback;

	span->first = time_shifted(span->first, shift);
	span->last = time_shifted(span->last, shift);
	span->watermark = time_shifted(span->watermark, shift);
	for (int kind = 0; kind < FOLLOW_KINDS; kind++)
		lookback->since[kind] = time_shifted(lookback->since[kind], shift);
	for (uint32_t i = 0; i < lookback->calls.count; i++) {
		struct stretch *stretch = &lookback->calls.items[i];

		stretch->first = time_shifted(stretch->first, shift);
		stretch->last = time_shifted(stretch->last, shift);
	}
}

void span_join(struct span *span, const struct span *next)
{
	span->events += next->events;
	span->lost += next->lost;
	span->gaps += next->gaps;
	span->gaps_uncounted += next->gaps_uncounted;
	span->first = MIN(span->first, next->first);
	span->last = MAX(span->last, next->last);
	span->watermark = MAX(span->watermark, next->watermark);
	for (int kind = 0; kind < FOLLOW_KINDS; kind++)
		span->lookback.since[kind] =
			MIN(span->lookback.since[kind], next->lookback.since[kind]);
	for (uint32_t i = 0; i < next->lookback.calls.count; i++)
		stretches_add(&span->lookback.calls, next->lookback.calls.items[i]);
}

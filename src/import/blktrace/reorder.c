/* Holds records back, sorts them, and lets the older part go. */
#include "import/blktrace/reorder.h"

#include "base/units.h"

/* Half of it is let go at a time. A CPU's buffer is 512 KiB by default. */
#define HELD_BYTES (32 << 20)
#define HELD_BYTES_MIN (256 << 10)
/* blktrace empties the buffers of quiet CPUs about twice a second. */
#define LATENESS_MS 2000

struct held {
	int64_t time;
	size_t offset;
	struct gap gap;
};

struct reorder {
	struct buffer bytes, spare;
	VECTOR(struct held) held;
	size_t next, released, limit;
	int64_t newest, newest_at_release;
	bool ended;
};

struct reorder *reorder_create(size_t sharers)
{
	struct reorder *reorder = NEW(struct reorder);

	reorder->limit = MAX(HELD_BYTES / sharers, HELD_BYTES_MIN);
	return reorder;
}

void reorder_destroy(struct reorder *reorder)
{
	buffer_free(&reorder->bytes);
	buffer_free(&reorder->spare);
	VECTOR_FREE(reorder->held);
	free(reorder);
}

/* Nothing for a GAP_AT_END. */
static struct cursor parse_held(const struct buffer *bytes, const struct held *held,
				struct blk_record *record)
{
	struct cursor in = buffer_cursor(bytes);

	if (held->gap.kind == GAP_AT_END || !cursor_skip(&in, held->offset) ||
	    blk_parse(in, record) != BLK_PARSED)
		return cursor_over(NULL, 0);
	return cursor_over(in.at, record->size);
}

static void drop_released(struct reorder *reorder)
{
	struct buffer old = reorder->bytes;
	struct blk_record record;

	reorder->bytes = reorder->spare;
	reorder->bytes.size = 0;
	reorder->held.count -= reorder->released;
	for (size_t i = 0; i < reorder->held.count; i++) {
		struct held held = reorder->held.items[reorder->released + i];
		struct cursor raw = parse_held(&old, &held, &record);

		held.offset = reorder->bytes.size;
		buffer_add(&reorder->bytes, raw.at, cursor_left(&raw));
		reorder->held.items[i] = held;
	}
	reorder->spare = old;
	reorder->next = reorder->released = 0;
}

static bool hold_one(struct reorder *reorder, struct blk_stream *stream)
{
	if (!blk_stream_read(stream))
		return false;
	*VECTOR_ADD(reorder->held) =
		(struct held){ stream->time, reorder->bytes.size, stream->gap };
	if (stream->gap.kind != GAP_AT_END)
		buffer_add(&reorder->bytes, stream->window.at - stream->record.size,
			   stream->record.size);
	reorder->newest = MAX(reorder->newest, stream->time);
	return true;
}

/*
 * Reads until it is time to let records go, and returns the latest time that may go: TIME_MAX for
 * all, or TIME_MIN for the older half. A pipe goes by time only once it has had to be waited for,
 * so that `cat` of a whole file gives what the file does.
 */
static int64_t fill(struct reorder *reorder, struct blk_stream *stream)
{
	while (reorder->bytes.size < reorder->limit) {
		if (reorder->held.count && !blk_stream_is_ready(stream, LATENESS_MS / 10)) {
			if (reorder->newest - reorder->newest_at_release > LATENESS_MS * NS_PER_MS)
				return reorder->newest - LATENESS_MS * NS_PER_MS;
			if (!blk_stream_is_ready(stream, LATENESS_MS))
				return TIME_MAX;
		}
		if (!hold_one(reorder, stream)) {
			reorder->ended = true;
			return TIME_MAX;
		}
	}
	return TIME_MIN;
}

static int by_time(const void *a, const void *b)
{
	const struct held *left = a, *right = b;

	return left->time != right->time ? COMPARE(left->time, right->time)
					 : COMPARE(left->offset, right->offset);
}

bool reorder_next(struct reorder *reorder, struct blk_stream *stream)
{
	while (reorder_is_drained(reorder)) {
		drop_released(reorder);
		int64_t latest = fill(reorder, stream);

		VECTOR_SORT(reorder->held, by_time);
		reorder->newest_at_release = reorder->newest;
		reorder->released = latest == TIME_MIN ? (reorder->held.count + 1) / 2 : 0;
		while (reorder->released < reorder->held.count &&
		       reorder->held.items[reorder->released].time <= latest)
			reorder->released++;
	}
	if (reorder->next == reorder->released)
		return false;
	const struct held *held = &reorder->held.items[reorder->next++];

	parse_held(&reorder->bytes, held, &stream->record);
	stream->time = held->time;
	stream->gap = held->gap;
	return true;
}

bool reorder_is_drained(const struct reorder *reorder)
{
	return reorder->next == reorder->released && !reorder->ended;
}

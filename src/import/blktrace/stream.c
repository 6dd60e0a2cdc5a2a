/* Reads records, steps over damage, and finds the gaps in their numbering. */
#include "import/blktrace/stream.h"

#include <inttypes.h>

#include "import/blktrace/file_names.h"
#include "import/blktrace/reorder.h"

#define DAMAGES_SHOWN 5

static uint64_t stream_offset(const struct blk_stream *stream)
{
	return stream->in->offset + stream->window_size - cursor_left(&stream->window);
}

/* Returns whether the window now holds `size` bytes. */
static bool refill(struct blk_stream *stream, size_t size)
{
	input_consume(stream->in, stream->window_size - cursor_left(&stream->window));
	stream->window = input_peek(stream->in, size);
	stream->window_size = cursor_left(&stream->window);
	return stream->window_size >= size;
}

static inline bool is_plausible(const struct blk_record *record)
{
	unsigned code = blk_code(record);

	return record->cpu < CPUS_MAX && record->time < INT64_MAX &&
	       (blk_is_note(record) || (code && code < BLK_CODES));
}

/* Parses the record at the start of the window, reading as much as that takes. */
static enum blk_parse look(struct blk_stream *stream)
{
	enum blk_parse result;

	do
		result = blk_parse(stream->window, &stream->record);
	while (result == BLK_CUT_SHORT && refill(stream, stream->record.size));
	return result == BLK_PARSED && !is_plausible(&stream->record) ? BLK_NO_RECORD : result;
}

static void report_damage(struct blk_stream *stream, uint64_t start, enum blk_parse why,
			  bool resumed)
{
	const char *name = stream->in->name;

	if (++stream->damages > DAMAGES_SHOWN)
		return;
	if (resumed)
		trace_damaged(
			stream->trace,
			"%s: no valid record at byte %" PRIu64 "; reading on at byte %" PRIu64 "%s",
			name, start, stream_offset(stream),
			stream->damages == DAMAGES_SHOWN ? " (more damage is not listed)" : "");
	else if (why == BLK_CUT_SHORT)
		trace_damaged(stream->trace, "%s: the record at byte %" PRIu64 " is cut short",
			      name, start);
	else
		trace_damaged(stream->trace, "%s: no valid record from byte %" PRIu64 " on", name,
			      start);
}

/* The way through the end of a window, and through damage. Returns whether there is a record. */
static __attribute__((noinline)) bool find_record(struct blk_stream *stream)
{
	enum blk_parse first = look(stream), result = first;
	uint64_t start = stream_offset(stream);

	if (first == BLK_PARSED || !cursor_left(&stream->window))
		return first == BLK_PARSED;
	while (result != BLK_PARSED && cursor_skip(&stream->window, 1))
		result = look(stream);
	report_damage(stream, start, first, result == BLK_PARSED);
	stream->gap = (struct gap){ stream->last_time, 0,
				    result == BLK_PARSED ? GAP_DAMAGE : GAP_AT_END };
	return result == BLK_PARSED;
}

static inline void check_sequence(struct blk_stream *stream)
{
	struct blk_jump jump = blk_numbering_take(&stream->numbering, &stream->record);

	if (UNLIKELY(jump.count))
		stream->gap = (struct gap){ jump.since, jump.count,
					    stream->gap.kind ? stream->gap.kind : GAP_SEQUENCE };
}

bool blk_stream_read(struct blk_stream *stream)
{
	struct blk_record *record = &stream->record;

	stream->gap.kind = GAP_NONE;
	if (UNLIKELY(blk_parse(stream->window, record) != BLK_PARSED || !is_plausible(record)) &&
	    !find_record(stream)) {
		stream->time = stream->last_time;
		return stream->gap.kind == GAP_AT_END;
	}
	stream->window.at += record->size;
	stream->time = (int64_t)record->time;
	if (LIKELY(!blk_is_note(record))) {
		check_sequence(stream);
		stream->last_time = stream->time;
	} else if (!stream->named && blk_code(record) != BLK_NOTE_MESSAGE) {
		/* blkparse -d counts events from the first, and leaves notes on the raw clock. */
		stream->time = MIN(stream->time, stream->last_time);
	}
	return true;
}

bool blk_stream_next(struct blk_stream *stream)
{
	return UNLIKELY(stream->reorder) ? reorder_next(stream->reorder, stream)
					 : blk_stream_read(stream);
}

bool blk_stream_is_ready(const struct blk_stream *stream, int timeout_ms)
{
	struct blk_record record;

	return blk_parse(stream->window, &record) != BLK_CUT_SHORT ||
	       input_is_ready(stream->in, timeout_ms);
}

bool blk_stream_may_wait(const struct blk_stream *stream)
{
	return stream->reorder && reorder_is_drained(stream->reorder);
}

/* Looks through a file that may be a capture of blktrace's mixed output, and rewinds it. */
static bool is_in_order(struct blk_stream *stream)
{
	uint64_t last_time = 0;
	bool ordered = true;

	while (ordered && look(stream) == BLK_PARSED) {
		stream->window.at += stream->record.size;
		if (blk_is_note(&stream->record))
			continue;
		ordered = stream->record.time >= last_time;
		last_time = stream->record.time;
		blk_numbering_take(&stream->numbering, &stream->record);
	}
	blk_numbering_rewind(&stream->numbering);
	input_seek(stream->in, 0);
	stream->window = cursor_over(NULL, 0);
	stream->window_size = 0;
	return ordered;
}

void blk_stream_open(struct blk_stream *stream, struct trace *trace, struct input *in,
		     size_t sharers)
{
	struct file_name name;

	*stream = (struct blk_stream){
		.in = in,
		.trace = trace,
		.named = file_name_parse(in->name, &name),
		.window = cursor_over(NULL, 0),
		.last_time = TIME_MIN,
	};
	if (!stream->named && !(in->seekable && is_in_order(stream)))
		stream->reorder = reorder_create(sharers);
}

void blk_stream_close(struct blk_stream *stream)
{
	if (stream->reorder)
		reorder_destroy(stream->reorder);
	blk_numbering_free(&stream->numbering);
}

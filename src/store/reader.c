/* Walks the chunks of a recording's files in order, around whatever is damaged. */
#include "store/reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "select/window.h"
#include "store/chunk.h"
#include "store/parts.h"
#include "store/read_ahead.h"

/* How far into a file a sync marker may be, for one whose beginning is damaged. */
#define RECOGNITION_BYTES (256 << 10)
#define DAMAGE_REPORTS_MAX 8

struct ktr_reader {
	struct source source;
	struct read_ahead *decoder;
	struct parts parts;
	size_t current;
	bool entered, saw_header, saw_tail, told_of_origin;
	int64_t since, until, watermark;
	struct stretches calls; /* before `since`, where calls that end in the window began */
	uint64_t next_sequence;
	bool in_sequence; /* false where the next number cannot be known */
	bool gap;         /* events may be missing here, and no trace.lost says so yet */
	bool excused; /* damage has been reported, which explains chunks that are missing next */
	unsigned damage_reports;
};

bool ktr_recognises(struct input *in)
{
	struct cursor head = input_peek(in, CHUNK_MARKER_SIZE);

	return cursor_left(&head) >= CHUNK_MARKER_SIZE &&
	       !memcmp(head.at, CHUNK_MARKER, CHUNK_MARKER_SIZE);
}

bool ktr_recognises_damaged(struct input *in)
{
	struct cursor head = input_peek(in, RECOGNITION_BYTES);

	return memmem(head.at, cursor_left(&head), CHUNK_MARKER, CHUNK_MARKER_SIZE);
}

PRINTF_LIKE(2, 3) static void note_damage(struct ktr_reader *reader, const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (++reader->damage_reports <= DAMAGE_REPORTS_MAX)
		trace_damaged(reader->source.trace, "%s: %s%s",
			      reader->parts.all.items[reader->current].in->name, text,
			      reader->damage_reports < DAMAGE_REPORTS_MAX
				      ? ""
				      : " (further damage is not listed)");
}

/* Said once, as soon as a header or later facts show it. */
static void check_origin(struct ktr_reader *reader)
{
	struct trace *trace = reader->source.trace;

	if (reader->told_of_origin || !trace_fact(trace, FACT_DAMAGED))
		return;
	reader->told_of_origin = true;
	trace_damaged(trace, "%s was made from a trace that was cut short or damaged",
		      reader->parts.all.items[reader->current].in->name);
}

static void note_gap(struct ktr_reader *reader)
{
	reader->gap = true;
	reader->in_sequence = false;
}

/* Whether a part, which may go on until the next begins, has any time from `since` to `until`. */
static bool part_touches(const struct ktr_reader *reader, const struct part *part, int64_t since,
			 int64_t until)
{
	const struct part *next = part + 1,
			  *end = reader->parts.all.items + reader->parts.all.count;
	int64_t last = part->finished ? part->end : TIME_MAX;

	if (!part->finished && next < end && next->identified)
		last = next->start;
	return last >= since && (part->start < until || until == TIME_MAX);
}

/* The window as the user gave it, whatever is read around it. */
static struct window users_window(const struct ktr_reader *reader)
{
	const struct window_tally *tally = &reader->source.trace->info.window;

	return tally->kept ? (struct window){ tally->since, tally->until }
			   : (struct window){ TIME_MIN, TIME_MAX };
}

/* Of all that lies from `since` to the window's end. */
static struct lookback lookback_from(const struct ktr_reader *reader, int64_t since)
{
	int64_t until = MIN(reader->until, users_window(reader).until);
	struct span all = span_empty(0, TIME_MIN);

	for (size_t number = 0; number < reader->parts.all.count; number++) {
		const struct part *part = &reader->parts.all.items[number];

		if (!part->indexed && part_touches(reader, part, since, until))
			return lookback_unknown();
		for (size_t i = 0; i < part->index.entries.count; i++) {
			const struct span *span = &part->index.entries.items[i].span;

			if (span->last >= since && span->first < until)
				span_join(&all, span);
		}
	}
	return all.lookback;
}

static int reader_start(struct source *source, struct error *err)
{
	struct ktr_reader *reader = CONTAINER_OF(source, struct ktr_reader, source);
	const struct trace *trace = source->trace;
	int64_t since = trace->since;

	reader->until = trace->until;
	/* A read's whole time counts as part of the window. */
	if (trace->look_back & BIT(FOLLOW_READS))
		since = MIN(since, lookback_from(reader, since).since[FOLLOW_READS]);
	struct lookback lookback = lookback_from(reader, since);

	reader->since = since;
	EACH_BIT(kind, trace->look_back & ~(BIT(FOLLOW_READS) | BIT(FOLLOW_CALLS)))
		reader->since = MIN(reader->since, lookback.since[kind]);
	if (trace->look_back & BIT(FOLLOW_CALLS))
		reader->calls = lookback.calls;
	return 0;
}

static bool is_before(const struct ktr_reader *reader, const struct span *span)
{
	return span->last < reader->since && reader->since != TIME_MIN;
}

/* A call may stay open for hours. Of that time, only the gaps that would void it are read. */
static bool is_needed_for_calls(const struct ktr_reader *reader, const struct span *span)
{
	if (span->gaps && reader->calls.count && span->last >= reader->calls.items[0].first)
		return true;
	return stretches_meet(&reader->calls, (struct stretch){ span->first, span->last });
}

/* Other things that begin in such a chunk would never be seen to end. */
static void keep_only_calls(struct batch *batch)
{
	AUTO(free) bool *keep = NEW_ARRAY(bool, batch->count + 1);

	for (uint32_t i = 0; i < batch->count; i++)
		keep[i] = batch->type[i] >= BUILTIN_EVENTS ||
			  !(BIT(batch->type[i]) & (BLOCK_EVENTS | FUNC_EVENTS));
	batch->first_result = batch->count;
	batch_retain(batch, keep);
}

/* A gap is stamped at its end, so one in a chunk after the window may have begun inside it. */
static bool is_needed(const struct ktr_reader *reader, const struct span *span)
{
	if (is_before(reader, span))
		return is_needed_for_calls(reader, span);
	if (span->gaps && span->lookback.since[FOLLOW_GAPS] < users_window(reader).until)
		return true;
	return !reader->source.trace->gaps_only &&
	       (span->first < reader->until || reader->until == TIME_MAX);
}

static bool can_pass_over(const struct ktr_reader *reader, const struct part *part)
{
	struct window window = users_window(reader);

	if (reader->parts.all.count == 1 || part_touches(reader, part, window.since, window.until))
		return false;
	if (!part->indexed)
		return !reader->calls.count && !part_touches(reader, part, reader->since, TIME_MAX);
	struct span all = index_span(&part->index);

	return !is_needed(reader, &all);
}

/* Jumps over what is not needed. The last entry is read in any case, to get to the tail. */
static void seek_needed(struct ktr_reader *reader, struct part *part)
{
	const struct index_entry *entries = part->index.entries.items;
	size_t count = part->index.entries.count, next = 0;

	while (next < count && entries[next].offset < part->in->offset)
		next++;
	if (next == count || (part->in->offset && entries[next].offset != part->in->offset))
		return;
	size_t first = next;

	while (first + 1 < count && !is_needed(reader, &entries[first].span))
		first++;
	if (first == next || entries[first].offset <= part->in->offset)
		return;
	input_seek(part->in, entries[first].offset);
	reader->saw_header = true;
	reader->in_sequence = false;
}

/* Appends the gap that lies before a part, if there is one. */
static void enter_part(struct ktr_reader *reader, struct part *part, struct batch *batch)
{
	reader->entered = true;
	reader->saw_header = reader->saw_tail = false;
	if (part->join == PART_FOLLOWS)
		return;
	int64_t since = part[-1].indexed ? MAX(part[-1].end, reader->watermark) : reader->watermark;

	if (part->join == PART_AFTER_MISSING_FILE &&
	    window_touches(users_window(reader), since, part->start))
		note_damage(reader, "chunks, or a file, are missing before byte 0");
	batch_add_lost(batch, part->start, CPU_UNKNOWN,
		       part->join == PART_AFTER_RESTART ? "restart" : "file", since, 0);
	batch->watermark = reader->watermark = MAX(reader->watermark, part->start);
	reader->gap = reader->excused = false;
	reader->in_sequence = true;
	reader->next_sequence = part->header.first_sequence;
}

static void leave_part(struct ktr_reader *reader)
{
	reader->current++;
	reader->entered = false;
}

static void take_events(struct ktr_reader *reader, const struct part *part, struct chunk *chunk,
			struct batch *batch)
{
	struct span stored = { 0 };
	bool good = span_read(&chunk->body, &stored);
	struct span span = stored;

	span_shift(&span, part->shift);
	if (good && reader->in_sequence && span.sequence < reader->next_sequence) {
		note_damage(reader, "the chunk at byte %" PRIu64 " is a repeat, and is left out",
			    chunk->offset);
		return;
	}
	if (good && reader->in_sequence && span.sequence > reader->next_sequence) {
		if (!reader->excused)
			note_damage(reader, "chunks, or a file, are missing before byte %" PRIu64,
				    chunk->offset);
		note_gap(reader);
	}
	if (!good || (is_needed(reader, &span) &&
		      !read_ahead_decode(reader->decoder,
					 (struct chunk_place){ reader->current, chunk->offset },
					 &stored, chunk->body, batch))) {
		note_damage(reader, "the chunk at byte %" PRIu64 " makes no sense", chunk->offset);
		note_gap(reader);
		return;
	}
	if (batch->count && is_before(reader, &span))
		keep_only_calls(batch);
	part_place_events(part, batch);
	if (reader->gap) {
		int64_t time = span.events ? span.first : span.watermark;

		batch_add_lost(batch, time, CPU_UNKNOWN, "file", reader->watermark, 0);
		batch_move_last_first(batch, 1);
	}
	reader->gap = reader->excused = false;
	reader->in_sequence = true;
	reader->next_sequence = span.sequence + 1;
	batch->watermark = reader->watermark = MAX(reader->watermark, span.watermark);
}

/* To look ahead in a pipe would hold back what has already come. */
static void begin_next_chunks(struct ktr_reader *reader, const struct part *part)
{
	size_t ahead = 0;

	for (size_t left = read_ahead_depth(reader->decoder); left; left--) {
		struct span stored = { 0 };
		struct chunk chunk;

		if (!part->in->seekable ||
		    (part->growing && part->in->offset + ahead >= part->scanned_bytes) ||
		    chunk_peek(part->in, ahead, &chunk) != CHUNK_GOOD || chunk.kind != CHUNK_EVENTS)
			return;
		ahead += CHUNK_FRAME_SIZE + cursor_left(&chunk.body);
		if (!span_read(&chunk.body, &stored))
			return;
		struct span span = stored;

		span_shift(&span, part->shift);
		if (!is_needed(reader, &span))
			return;
		read_ahead_begin(reader->decoder,
				 (struct chunk_place){ reader->current, chunk.offset }, &stored,
				 chunk.body);
	}
}

/* Files may have been joined with cat, which is fine for those of one recording. */
static int take_header(struct ktr_reader *reader, struct part *part, const struct chunk *chunk,
		       struct error *err)
{
	struct ktr_header header;

	if (!header_read(chunk->body, &header)) {
		note_damage(reader, "the header at byte %" PRIu64 " makes no sense", chunk->offset);
		return 0;
	}
	if (!header_is_known(&header) ||
	    (part->identified && memcmp(header.id, part->header.id, sizeof(header.id)) != 0))
		return error_set(err, "%s: a different recording begins at byte %" PRIu64,
				 part->in->name, chunk->offset);
	reader->saw_header = true;
	return 0;
}

static int take_chunk(struct ktr_reader *reader, struct part *part, struct chunk *chunk,
		      struct batch *batch, struct error *err)
{
	struct trace *trace = reader->source.trace;

	if (!reader->saw_header && chunk->kind != CHUNK_HEADER && !chunk->offset)
		note_damage(reader, "its beginning is missing");
	reader->saw_tail = chunk->kind == CHUNK_TAIL;
	if (chunk->kind == CHUNK_HEADER)
		return take_header(reader, part, chunk, err);
	if (chunk->kind == CHUNK_EVENTS) {
		take_events(reader, part, chunk, batch);
		begin_next_chunks(reader, part);
	}
	if ((chunk->kind == CHUNK_TYPES && !types_read(&chunk->body, trace)) ||
	    (chunk->kind == CHUNK_FACTS && !facts_read(&chunk->body, trace, part->shift)))
		note_damage(reader, "the chunk at byte %" PRIu64 " makes no sense", chunk->offset);
	return 0;
}

static void pass_damage(struct ktr_reader *reader, struct input *in, enum chunk_state state)
{
	uint64_t offset = in->offset;
	bool more = chunk_resync(in);

	if (state == CHUNK_CUT && !more)
		note_damage(reader,
			    "it is cut short in the chunk at byte %" PRIu64
			    "; all before that is used",
			    offset);
	else
		note_damage(reader,
			    "bytes %" PRIu64 " to %" PRIu64 " are damaged; the rest is used",
			    offset, in->offset - 1);
	reader->saw_tail = !more;
	reader->excused = true;
}

/* Returns 1 if it has taken a chunk, 0 at the part's end, or -1. */
static int read_part(struct ktr_reader *reader, struct part *part, struct batch *batch,
		     struct error *err)
{
	struct chunk chunk;

	if (!part->in->offset || reader->watermark < reader->since ||
	    reader->source.trace->gaps_only)
		seek_needed(reader, part);
	for (;;) {
		if (part->growing && part->in->offset >= part->scanned_bytes)
			return 0;
		enum chunk_state state = chunk_read(part->in, &chunk);

		if (state == CHUNK_GOOD)
			return take_chunk(reader, part, &chunk, batch, err) < 0 ? -1 : 1;
		if (state == CHUNK_NONE_LEFT)
			break;
		pass_damage(reader, part->in, state);
	}
	if (!reader->saw_tail)
		note_damage(reader,
			    "it ends at byte %" PRIu64 " without an index: it was cut, or "
			    "its recorder died or is still running; all before that is used",
			    chunk.offset);
	return 0;
}

static int reader_next(struct source *source, struct batch *batch, struct error *err)
{
	struct ktr_reader *reader = CONTAINER_OF(source, struct ktr_reader, source);

	for (; reader->current < reader->parts.all.count; leave_part(reader)) {
		struct part *part = &reader->parts.all.items[reader->current];

		if (!reader->entered)
			enter_part(reader, part, batch);
		if (batch->count)
			return 1;
		if (!part->in->offset && can_pass_over(reader, part)) {
			reader->in_sequence = false;
			if (part->indexed)
				reader->watermark = MAX(reader->watermark, part->end);
			continue;
		}
		int result = read_part(reader, part, batch, err);

		check_origin(reader);
		if (result)
			return result;
	}
	return 0;
}

static void reader_close(struct source *source)
{
	struct ktr_reader *reader = CONTAINER_OF(source, struct ktr_reader, source);

	parts_free(&reader->parts);
	read_ahead_destroy(reader->decoder);
	free(reader);
}

/* Each chunk has names and tasks of its own, so nothing is held from one to the next. */
static void reader_keep(struct source *source)
{
}

static const struct source_ops reader_ops = {
	.start = reader_start,
	.next = reader_next,
	.keep = reader_keep,
	.close = reader_close,
};

struct source *ktr_open(struct trace *trace, struct input *const *inputs, size_t count,
			struct error *err)
{
	struct ktr_reader *reader = NEW(struct ktr_reader);
	AUTO(source_close) struct source *source = &reader->source;

	*source = (struct source){ .ops = &reader_ops, .trace = trace };
	reader->decoder = read_ahead_create(trace);
	reader->watermark = TIME_MIN;
	if (parts_survey(&reader->parts, trace, inputs, count, err) < 0)
		return NULL;
	reader->next_sequence = reader->parts.all.items[0].header.first_sequence;
	reader->in_sequence = reader->parts.all.items[0].identified;
	check_origin(reader);
	return TAKE(source);
}

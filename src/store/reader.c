/* Walks the chunks of a recording's files in order, around whatever is damaged. */
#include "store/reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "store/chunk.h"
#include "store/decoder.h"
#include "store/index.h"

/* How far into a file a sync marker may be, for one whose beginning is damaged. */
#define RECOGNITION_BYTES (256 << 10)
#define DAMAGE_REPORTS_MAX 8

struct part {
	struct input *in;
	struct index index;
	bool indexed, identified;
	uint8_t id[16];
	uint64_t first_sequence;
};

struct ktr_reader {
	struct source source;
	struct decoder *decoder;
	VECTOR(struct part) parts;
	size_t current;
	bool entered, saw_header, saw_tail;
	int64_t since, until, watermark;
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
			      reader->parts.items[reader->current].in->name, text,
			      reader->damage_reports < DAMAGE_REPORTS_MAX
				      ? ""
				      : " (further damage is not listed)");
}

static void note_gap(struct ktr_reader *reader)
{
	reader->gap = true;
	reader->in_sequence = false;
}

static int identify(struct trace *trace, struct part *part, struct cursor body, struct error *err)
{
	struct ktr_header header;

	if (!header_read(body, &header))
		return 0;
	if (!header_is_known(&header))
		return error_set(err,
				 "%s has format version %" PRIu64
				 ", and this ktrail reads up to %d "
				 "(use a newer one)",
				 part->in->name, header.version, KTR_VERSION);
	part->identified = true;
	part->first_sequence = header.first_sequence;
	memcpy(part->id, header.id, sizeof(part->id));
	header_apply(&header, trace);
	return 0;
}

static bool read_types(struct trace *trace, struct cursor body)
{
	struct stored_type stored;

	while (cursor_left(&body))
		if (!type_read(&body, trace, &stored))
			return false;
	return true;
}

/* Looks at the header and the types behind it, and leaves them to be read again in their turn. */
static int survey_start(struct trace *trace, struct part *part, struct error *err)
{
	struct chunk chunk;

	if (chunk_peek(part->in, 0, &chunk) != CHUNK_GOOD || chunk.kind != CHUNK_HEADER)
		return 0;
	if (identify(trace, part, chunk.body, err) < 0)
		return -1;
	if (chunk_peek(part->in, CHUNK_FRAME_SIZE + cursor_left(&chunk.body), &chunk) ==
		    CHUNK_GOOD &&
	    chunk.kind == CHUNK_TYPES)
		read_types(trace, chunk.body);
	return 0;
}

static int survey_part(struct trace *trace, struct part *part, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer header = { 0 };
	struct cursor head = input_peek(part->in, 1);

	if (cursor_left(&head) && !ktr_recognises(part->in) && !ktr_recognises_damaged(part->in))
		return error_set(err, "%s is not a .ktr file like the others", part->in->name);
	if (survey_start(trace, part, err) < 0)
		return -1;
	if (!part->in->seekable)
		return 0;
	part->indexed = index_load(&part->index, part->in, trace, &header);
	input_seek(part->in, 0);
	return header.size ? identify(trace, part, buffer_cursor(&header), err) : 0;
}

/* A file that cannot be placed was probably being begun when the recorder died. */
static int by_sequence(const void *a, const void *b)
{
	const struct part *left = a, *right = b;

	if (left->identified != right->identified)
		return left->identified ? -1 : 1;
	return COMPARE(left->first_sequence, right->first_sequence);
}

static int check_parts(const struct ktr_reader *reader, struct error *err)
{
	for (size_t i = 1; i < reader->parts.count && reader->parts.items[i].identified; i++) {
		const struct part *part = &reader->parts.items[i], *before = part - 1;

		if (memcmp(part->id, before->id, sizeof(part->id)) != 0)
			return error_set(
				err, "%s and %s are different recordings (read them one at a time)",
				before->in->name, part->in->name);
		if (part->first_sequence == before->first_sequence ||
		    part->first_sequence - before->first_sequence < before->index.chunks)
			return error_set(err, "%s and %s hold the same part of one recording",
					 before->in->name, part->in->name);
	}
	return 0;
}

static void add_up_indexes(const struct ktr_reader *reader)
{
	struct trace *trace = reader->source.trace;
	struct span all = span_empty(0, TIME_MIN);

	for (size_t i = 0; i < reader->parts.count; i++) {
		const struct part *part = &reader->parts.items[i];

		if (!part->indexed ||
		    (i && part[-1].first_sequence + part[-1].index.chunks != part->first_sequence))
			return;
	}
	for (size_t i = 0; i < reader->parts.count; i++) {
		const struct index *index = &reader->parts.items[i].index;
		struct span span = index_span(index);

		span_join(&all, &span);
		for (size_t type = 0; type < index->totals.count; type++)
			trace_type(trace, (type_id)type)->total += index->totals.items[type];
	}
	trace->info.surveyed = true;
	trace->info.end = MAX(MAX(all.watermark, all.last), trace->info.start);
	trace->info.lost = all.lost;
	trace->info.gaps = all.gaps;
	trace->info.gaps_uncounted = all.gaps_uncounted;
}

static int reader_start(struct source *source, struct error *err)
{
	struct ktr_reader *reader = CONTAINER_OF(source, struct ktr_reader, source);
	const struct trace *trace = source->trace;

	reader->since = trace->look_back && !trace->info.surveyed ? TIME_MIN : trace->since;
	reader->until = trace->until;
	for (size_t part = 0; trace->look_back && part < reader->parts.count; part++) {
		const struct index *index = &reader->parts.items[part].index;

		for (size_t i = 0; i < index->entries.count; i++) {
			const struct span *span = &index->entries.items[i].span;

			if (span->last < trace->since || span->first >= trace->until)
				continue;
			EACH_BIT(kind, trace->look_back & (BIT(FOLLOW_KINDS) - 1))
				reader->since = MIN(reader->since, span->lookback.since[kind]);
		}
	}
	return 0;
}

/* Jumps over what ends before the window. The last entry is read in any case, to get to the tail.
 */
static void enter_part(struct ktr_reader *reader, struct part *part)
{
	const struct index_entry *entries = part->index.entries.items;
	size_t first = 0;

	reader->entered = true;
	reader->saw_header = reader->saw_tail = false;
	while (part->indexed && first + 1 < part->index.entries.count &&
	       entries[first].span.last < reader->since && reader->since != TIME_MIN)
		first++;
	if (!first)
		return;
	input_seek(part->in, entries[first].offset);
	reader->saw_header = true;
	reader->in_sequence = false;
}

static void take_events(struct ktr_reader *reader, struct chunk *chunk, struct batch *batch)
{
	struct span span;
	bool good = span_read(&chunk->body, &span);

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
	bool in_window = good && span.last >= reader->since &&
			 (span.first < reader->until || reader->until == TIME_MAX);

	if (!good || (in_window && !decoder_decode(reader->decoder, &span, chunk->body, batch))) {
		note_damage(reader, "the chunk at byte %" PRIu64 " makes no sense", chunk->offset);
		note_gap(reader);
		return;
	}
	if (reader->gap) {
		int64_t time = span.events ? span.first : span.watermark;

		batch_add_lost(batch, time, CPU_UNKNOWN, "file", reader->watermark, 0);
		batch_move_last_first(batch);
	}
	reader->gap = reader->excused = false;
	reader->in_sequence = true;
	reader->next_sequence = span.sequence + 1;
	batch->watermark = reader->watermark = MAX(reader->watermark, span.watermark);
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
	    (part->identified && memcmp(header.id, part->id, sizeof(part->id)) != 0))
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
	if (chunk->kind == CHUNK_EVENTS)
		take_events(reader, chunk, batch);
	if ((chunk->kind == CHUNK_TYPES && !read_types(trace, chunk->body)) ||
	    (chunk->kind == CHUNK_FACTS && !facts_read(&chunk->body, trace)))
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

static int reader_next(struct source *source, struct batch *batch, struct error *err)
{
	struct ktr_reader *reader = CONTAINER_OF(source, struct ktr_reader, source);

	while (reader->current < reader->parts.count) {
		struct part *part = &reader->parts.items[reader->current];
		struct chunk chunk;

		if (!reader->entered)
			enter_part(reader, part);
		enum chunk_state state = chunk_read(part->in, &chunk);

		if (state == CHUNK_GOOD)
			return take_chunk(reader, part, &chunk, batch, err) < 0 ? -1 : 1;
		if (state != CHUNK_NONE_LEFT) {
			pass_damage(reader, part->in, state);
			continue;
		}
		if (!reader->saw_tail)
			note_damage(
				reader,
				"it ends at byte %" PRIu64 " without an index: it was cut, or "
				"its recorder died or is still running; all before that is used",
				chunk.offset);
		reader->current++;
		reader->entered = false;
	}
	return 0;
}

static void reader_close(struct source *source)
{
	struct ktr_reader *reader = CONTAINER_OF(source, struct ktr_reader, source);

	for (size_t i = 0; i < reader->parts.count; i++)
		index_free(&reader->parts.items[i].index);
	VECTOR_FREE(reader->parts);
	decoder_destroy(reader->decoder);
	free(reader);
}

static const struct source_ops reader_ops = {
	.start = reader_start,
	.next = reader_next,
	.close = reader_close,
};

struct source *ktr_open(struct trace *trace, struct input *const *inputs, size_t count,
			struct error *err)
{
	struct ktr_reader *reader = NEW(struct ktr_reader);
	AUTO(source_close) struct source *source = &reader->source;

	*source = (struct source){ .ops = &reader_ops, .trace = trace };
	reader->decoder = decoder_create(trace);
	reader->watermark = TIME_MIN;
	for (size_t i = 0; i < count; i++) {
		struct part *part = VECTOR_ADD(reader->parts);

		part->in = inputs[i];
		if (survey_part(trace, part, err) < 0)
			return NULL;
	}
	VECTOR_SORT(reader->parts, by_sequence);
	if (check_parts(reader, err) < 0)
		return NULL;
	add_up_indexes(reader);
	reader->next_sequence = reader->parts.items[0].first_sequence;
	reader->in_sequence = reader->parts.items[0].identified;
	return TAKE(source);
}

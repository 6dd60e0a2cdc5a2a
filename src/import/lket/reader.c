/* Walks each file's records, and takes the earliest from a heap of the files. */
#include "import/lket/reader.h"

#include <inttypes.h>

#include "import/lket/clock.h"
#include "import/lket/kinds.h"

#define BAD_FORMATS_SHOWN 10

struct file {
	struct input *in;
	size_t place; /* among the inputs */
	/* The next record, which is whole and not consumed yet. */
	struct lket_head head;
	struct cursor payload;
	int64_t order, tie;
};

struct lket_reader {
	struct trace *trace;
	struct lket_header header;
	struct lket_kinds kinds;
	struct lket_clock clock;
	struct file *files;
	VECTOR(struct file *) heap;
	bool original_order, started;
	unsigned bad_formats;
	struct lket_record record;
};

/* A file that was being written when its machine went down may end in zeros. */
static bool rest_is_zeros(struct input *in)
{
	for (struct cursor bytes; bytes = input_peek(in, 1), cursor_left(&bytes);) {
		for (const uint8_t *at = bytes.at; at < bytes.end; at++)
			if (*at)
				return false;
		input_consume(in, cursor_left(&bytes));
	}
	return true;
}

/* Returns false at the file's end. Records have no marks, so damage is an end too. */
static bool peek_record(struct lket_reader *reader, struct file *file)
{
	struct lket_head *head = &file->head;
	struct cursor bytes = input_peek(file->in, LKET_HEAD_MAX);
	int found = lket_parse_head(&reader->header, bytes, head);
	uint64_t offset = file->in->offset;

	if (!cursor_left(&bytes))
		return false;
	if (found > 0) {
		size_t size = head->system_size + head->user_size;

		bytes = input_peek(file->in, head->size + size);
		bytes.big_endian = reader->header.big_endian;
		if (cursor_skip(&bytes, head->size) && cursor_take(&bytes, size, &file->payload))
			return true;
	}
	if (found < 0 && !rest_is_zeros(file->in))
		trace_damaged(reader->trace,
			      "%s is damaged at byte %" PRIu64 ", and the rest of it is not read",
			      file->in->name, offset);
	else if (found >= 0)
		trace_damaged(reader->trace, "%s is cut short in the record at byte %" PRIu64,
			      file->in->name, offset);
	return false;
}

static void rank(const struct lket_reader *reader, struct file *file)
{
	bool original = reader->original_order;

	file->order = original ? file->head.stamp : lket_clock_ns(&reader->clock, &file->head);
	file->tie = original ? (int64_t)file->place : file->head.cpu;
}

static bool is_before(const struct file *a, const struct file *b)
{
	return a->order != b->order ? a->order < b->order : a->tie < b->tie;
}

static void sift_down(struct lket_reader *reader, size_t at)
{
	struct file **heap = reader->heap.items;

	for (size_t child; (child = 2 * at + 1) < reader->heap.count; at = child) {
		struct file *parent = heap[at];

		child += child + 1 < reader->heap.count && is_before(heap[child + 1], heap[child]);
		if (!is_before(heap[child], parent))
			break;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

static void advance(struct lket_reader *reader)
{
	if (!reader->started) {
		reader->started = true;
		for (size_t i = reader->heap.count; i--;) {
			rank(reader, reader->heap.items[i]);
			sift_down(reader, i);
		}
		return;
	}
	if (!reader->heap.count)
		return;
	struct file *file = reader->heap.items[0];

	input_consume(file->in, file->head.size + cursor_left(&file->payload));
	if (peek_record(reader, file))
		rank(reader, file);
	else
		reader->heap.items[0] = reader->heap.items[--reader->heap.count];
	sift_down(reader, 0);
}

static void take_registration(struct lket_reader *reader, const struct file *file)
{
	struct error err;

	if (lket_kinds_register(&reader->kinds, file->head.id, file->payload, &err) < 0 &&
	    reader->bad_formats++ < BAD_FORMATS_SHOWN)
		trace_damaged(reader->trace, "%s, byte %" PRIu64 ": %s", file->in->name,
			      file->in->offset, err.text);
}

static void take_event(struct lket_reader *reader, const struct file *file)
{
	const struct lket_head *head = &file->head;
	struct lket_record *record = &reader->record;
	struct cursor payload = file->payload;
	uint64_t khz;

	if (head->id == LKET_CPU_FREQUENCY && cursor_u64(&payload, &khz))
		lket_clock_change(&reader->clock, head, file->place, (int64_t)khz);
	record->kind = lket_kinds_get(&reader->kinds, head->id);
	record->ns = lket_clock_ns(&reader->clock, head);
	record->shown_usec = lket_clock_shown_usec(&reader->clock, head);
	record->tid = head->tid;
	record->pid = head->pid;
	record->ppid = head->ppid;
	record->cpu = head->cpu;
	lket_decode(record, file->payload, head->system_size);
}

const struct lket_record *lket_reader_next(struct lket_reader *reader)
{
	for (advance(reader); reader->heap.count; advance(reader)) {
		const struct file *file = reader->heap.items[0];

		if (file->head.id >> 8 != LKET_DESCRIPTION >> 8) {
			take_event(reader, file);
			return &reader->record;
		}
		take_registration(reader, file);
	}
	return NULL;
}

static struct input *find_header(struct input *const *inputs, size_t count, struct error *err)
{
	struct input *found = NULL;

	for (size_t i = 0; i < count; i++) {
		if (!lket_has_header(inputs[i]))
			continue;
		if (found) {
			error_set(err, "%s and %s are not one recording: each has an LKET header",
				  found->name, inputs[i]->name);
			return NULL;
		}
		found = inputs[i];
	}
	if (!found)
		error_set(err,
			  "%s has no LKET header: give all of the stpd_cpu files, since only "
			  "one of them has it",
			  inputs[0]->name);
	return found;
}

static bool is_foreign(const struct lket_reader *reader, struct input *in)
{
	struct cursor bytes = input_peek(in, LKET_HEAD_MAX);
	struct lket_head head;

	return lket_parse_head(&reader->header, bytes, &head) < 0 && head.stamp;
}

struct lket_reader *lket_reader_open(struct trace *trace, struct input *const *inputs, size_t count,
				     struct error *err)
{
	AUTO(lket_reader_close) struct lket_reader *reader = NEW(struct lket_reader);
	struct input *first = find_header(inputs, count, err);
	int64_t start = 0;

	if (!first || lket_read_header(first, &reader->header, err) < 0)
		return NULL;
	reader->trace = trace;
	reader->files = NEW_ARRAY(struct file, count);
	for (size_t i = 0; i < count; i++) {
		struct file *file = &reader->files[i];

		if (inputs[i] != first && is_foreign(reader, inputs[i])) {
			error_set(err, "%s is not part of the LKET recording in %s",
				  inputs[i]->name, first->name);
			return NULL;
		}
		*file = (struct file){ inputs[i], i };
		if (!peek_record(reader, file))
			continue;
		start = reader->heap.count ? MIN(start, file->head.stamp) : file->head.stamp;
		*VECTOR_ADD(reader->heap) = file;
	}
	if (reader->header.timing == LKET_CYCLES && !reader->header.timebase_khz)
		trace_warn(trace, "%s gives no clock rate, so a cycle counts as a nanosecond",
			   first->name);
	lket_clock_init(&reader->clock, &reader->header, start);
	return TAKE(reader);
}

void lket_reader_close(struct lket_reader *reader)
{
	lket_kinds_free(&reader->kinds);
	VECTOR_FREE(reader->heap);
	free(reader->files);
	free(reader);
}

const struct lket_header *lket_reader_header(const struct lket_reader *reader)
{
	return &reader->header;
}

int64_t lket_reader_start(const struct lket_reader *reader)
{
	return reader->clock.start;
}

void lket_reader_use_original_order(struct lket_reader *reader)
{
	reader->original_order = true;
}

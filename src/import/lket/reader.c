/* Walks each file's records, and takes the earliest of all. */
#include "import/lket/reader.h"

#include <inttypes.h>

#include "base/merge.h"
#include "import/lket/clock.h"
#include "import/lket/kinds.h"

#define BAD_FORMATS_SHOWN 10

struct file {
	struct input *in;
	size_t place; /* among the inputs */
	/* The next record, which is whole and not consumed yet. */
	struct lket_head head;
	struct cursor payload;
	struct merge_key key;
};

struct lket_reader {
	struct trace *trace;
	struct lket_header header;
	struct lket_kinds kinds;
	struct lket_clock clock;
	VECTOR(struct file) files; /* those that have a record */
	struct merge order;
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
	if (reader->original_order)
		file->key = (struct merge_key){ file->head.stamp, file->place };
	else
		file->key = (struct merge_key){ lket_clock_ns(&reader->clock, &file->head),
						(uint64_t)file->head.cpu };
}

/* Returns the file with the next record, or NULL. */
static const struct file *advance(struct lket_reader *reader)
{
	struct merge_key *first = merge_first(&reader->order);

	if (first) {
		struct file *file = CONTAINER_OF(first, struct file, key);

		input_consume(file->in, file->head.size + cursor_left(&file->payload));
		bool has_record = peek_record(reader, file);

		if (has_record)
			rank(reader, file);
		merge_advance(&reader->order, has_record);
	}
	for (size_t i = 0; !reader->started && i < reader->files.count; i++) {
		rank(reader, &reader->files.items[i]);
		merge_add(&reader->order, &reader->files.items[i].key);
	}
	reader->started = true;
	first = merge_first(&reader->order);
	return first ? CONTAINER_OF(first, struct file, key) : NULL;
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
	for (const struct file *file; (file = advance(reader));) {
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
	for (size_t i = 0; i < count; i++) {
		struct file file = { inputs[i], i };

		if (inputs[i] != first && is_foreign(reader, inputs[i])) {
			error_set(err, "%s is not part of the LKET recording in %s",
				  inputs[i]->name, first->name);
			return NULL;
		}
		if (!peek_record(reader, &file))
			continue;
		start = reader->files.count ? MIN(start, file.head.stamp) : file.head.stamp;
		*VECTOR_ADD(reader->files) = file;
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
	merge_free(&reader->order);
	VECTOR_FREE(reader->files);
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

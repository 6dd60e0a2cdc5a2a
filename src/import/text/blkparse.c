/*
 * blkparse's default output. Each line becomes the record that it was printed from:
 *
 *	  8,0    1        7     0.015622602   293  Q   R 15808 + 128 [fio]
 */
#include "base/scan.h"
#include "base/units.h"
#include "import/blktrace/events.h"
#include "import/blktrace/losses.h"
#include "import/text/reader.h"

#define PAYLOAD_MAX 64
#define SECTOR_BYTES 512
#define REMAPS_IN_A_ROW_MAX 64
#define ISSUED_MAX (1 << 16)

struct line {
	struct blk_record record;
	struct cursor comm;
	uint8_t payload[PAYLOAD_MAX];
};

/* The numbers of a CPU's last remaps, whose lines show their target and not whose they are. */
struct remaps {
	uint32_t first, count;
};

struct blkparse {
	struct text_reader reader;
	struct blk_events *events;
	struct blk_losses *losses;
	struct blk_numbering numbering;
	VECTOR(struct remaps) remaps;
	bool saw_split;
	struct map issued; /* first sectors plus 1, by device and end; only after a split */
};

static struct blkparse *blkparse_of(struct text_reader *reader)
{
	return CONTAINER_OF(reader, struct blkparse, reader);
}

static bool take_device(struct cursor *in, uint32_t *device)
{
	uint32_t major, minor;

	if (!scan_uint_below(in, BIT(12), &major) || !scan_char(in, ',') ||
	    !scan_uint_below(in, BIT(20), &minor))
		return false;
	*device = (uint32_t)device_number(major, minor);
	return true;
}

static bool take_column(struct cursor *in, uint64_t limit, uint32_t *value)
{
	return scan_blanks(in) && scan_uint_below(in, limit, value);
}

static bool take_columns(struct cursor *in, struct blk_record *record)
{
	unsigned places;
	int64_t time;

	scan_blanks(in);
	if (!take_device(in, &record->device) || !take_column(in, CPUS_MAX, &record->cpu) ||
	    !take_column(in, BIT(32), &record->sequence) || !scan_blanks(in) ||
	    !scan_decimal(in, NS_PER_S, &time, &places) || places != 9)
		return false;
	record->time = (uint64_t)time;
	return take_column(in, INT32_MAX, &record->pid) && scan_blanks(in);
}

static bool is_event(struct cursor line)
{
	struct blk_record record;

	return take_columns(&line, &record);
}

static bool resembles_event(struct cursor line)
{
	uint32_t device, cpu, sequence;

	scan_blanks(&line);
	if (take_device(&line, &device) && take_column(&line, BIT(32), &cpu) &&
	    (!cursor_left(&line) || take_column(&line, BIT(32), &sequence)))
		return true;
	/* A time of nine places, and a pid. */
	for (struct cursor before; scan_until(&line, '.', &before);) {
		const uint8_t *start = line.at;

		if (scan_uint_below(&line, NS_PER_S, &sequence) && line.at - start == 9 &&
		    take_column(&line, INT32_MAX, &cpu))
			return true;
	}
	return false;
}

static void add_big_endian(struct line *line, uint64_t value, size_t size)
{
	size_t at = cursor_left(&line->record.payload);

	for (size_t i = 0; i < size; i++)
		line->payload[at + i] = (uint8_t)(value >> 8 * (size - 1 - i));
	line->record.payload.end += size;
}

/* "(12 00 00 00 24 00 ..)" is a command. With -t, "(   12345)" is the time since another line. */
static void take_parentheses(struct cursor *in, struct line *line)
{
	struct cursor inside;
	uint64_t byte;

	while (scan_char(in, '(') && scan_until(in, ')', &inside)) {
		struct cursor rest = inside, first = scan_word(&rest);

		scan_blanks(in);
		if (cursor_left(&first) != 2)
			continue;
		line->record.action |= BLK_IS_PASSTHROUGH;
		while (cursor_left(&line->record.payload) < PAYLOAD_MAX &&
		       scan_hex(&inside, &byte)) {
			add_big_endian(line, byte, 1);
			scan_blanks(&inside);
		}
	}
}

static bool take_sectors(struct cursor *in, struct blk_record *record)
{
	uint32_t sectors;

	if (!take_column(in, UINT32_MAX / SECTOR_BYTES, &sectors))
		return false;
	record->bytes = sectors * SECTOR_BYTES;
	scan_blanks(in);
	return true;
}

/* "SECTOR + N", or one number: a completion's sector, or the bytes of a driver's own command. */
static bool take_position(struct cursor *in, struct blk_record *record, bool is_end)
{
	uint64_t number;

	if (!scan_uint(in, &number)) {
		record->action |= is_end ? BLK_IS_PASSTHROUGH : 0;
		return true;
	}
	scan_blanks(in);
	if (scan_char(in, '+')) {
		record->sector = number;
		return take_sectors(in, record);
	}
	if (is_end) {
		record->sector = number;
	} else {
		record->bytes = (uint32_t)number;
		record->action |= BLK_IS_PASSTHROUGH;
	}
	return true;
}

static bool take_comm(struct cursor *in, struct line *line)
{
	const uint8_t *close = memrchr(in->at, ']', cursor_left(in));

	if (!scan_char(in, '[') || !close)
		return false;
	line->comm = (struct cursor){ in->at, close };
	in->at = close + 1;
	return true;
}

static bool parse_remap(struct cursor in, struct line *line)
{
	uint64_t sector;
	uint32_t from;

	if (!take_position(&in, &line->record, true) || !scan_text(&in, "<- (") ||
	    !take_device(&in, &from) || !scan_char(&in, ')') || !scan_blanks(&in) ||
	    !scan_uint(&in, &sector))
		return false;
	add_big_endian(line, from, 4);
	add_big_endian(line, line->record.device, 4);
	add_big_endian(line, sector, 8);
	return true;
}

static bool parse_split(struct cursor in, struct line *line)
{
	uint64_t second;

	if (!scan_uint(&in, &line->record.sector) || !scan_text(&in, " / ") ||
	    !scan_uint(&in, &second) || !scan_blanks(&in))
		return false;
	line->record.bytes = (uint32_t)((second - line->record.sector) * SECTOR_BYTES);
	add_big_endian(line, second, 8);
	return take_comm(&in, line);
}

static bool parse_details(struct cursor in, struct line *line)
{
	unsigned code = blk_code(&line->record);
	bool is_end = code == BLK_COMPLETE || code == BLK_REQUEUE;
	uint64_t requests;
	int64_t error;

	if (code == BLK_REMAP)
		return parse_remap(in, line);
	if (code == BLK_SPLIT)
		return parse_split(in, line);
	if (code == BLK_UNPLUG || code == BLK_UNPLUG_TIMER) {
		if (!take_comm(&in, line) || !scan_blanks(&in) || !scan_uint(&in, &requests))
			return false;
		add_big_endian(line, requests, 8);
		return true;
	}
	if (!take_position(&in, &line->record, is_end))
		return false;
	take_parentheses(&in, line);
	if (!is_end)
		return take_comm(&in, line);
	if (!scan_char(&in, '[') || !scan_int(&in, &error) || !scan_char(&in, ']'))
		return false;
	line->record.error = (uint16_t)error;
	return true;
}

static unsigned code_of(struct cursor letters)
{
	for (unsigned code = BLK_QUEUE; cursor_left(&letters) && code < BLK_CODES; code++)
		if (*letters.at == (uint8_t)blk_actions[code].letters[0] &&
		    scan_equals(letters, blk_actions[code].letters))
			return code;
	return 0;
}

/* `in` is what follows the columns. */
static bool parse_action(struct cursor in, struct line *line)
{
	struct blk_record *record = &line->record;
	struct cursor action = scan_word(&in);
	unsigned code = code_of(action);
	char rw[8] = "";

	scan_blanks(&in);
	struct cursor letters = scan_word(&in);

	scan_blanks(&in);
	if (scan_equals(action, "m")) {
		record->action = BLK_IS_NOTE | BLK_NOTE_MESSAGE;
		record->payload = in;
		return true;
	}
	if (!code || cursor_left(&letters) >= sizeof(rw))
		return false;
	cursor_copy(&letters, rw, cursor_left(&letters));
	if (!rw[0] || rw[strspn(rw, "RWDNFASMB")])
		return false;
	record->action = code | blk_actions[code].category |
			 blk_operation_bits(disk_operation_parse(rw, false));
	record->payload = cursor_over(line->payload, 0);
	return parse_details(in, line);
}

static struct blk_jump take_number(struct blkparse *self, const struct blk_record *record)
{
	struct remaps *remaps = VECTOR_AT(self->remaps, record->cpu);
	struct blk_jump jump = { 0 };

	if (blk_code(record) == BLK_REMAP) {
		if (record->sequence != remaps->first + remaps->count ||
		    remaps->count == REMAPS_IN_A_ROW_MAX)
			*remaps = (struct remaps){ record->sequence };
		remaps->count++;
		return jump;
	}
	if (remaps->count && record->sequence == remaps->first + remaps->count) {
		struct blk_record remap = *record;

		remap.sequence = remaps->first;
		jump = blk_numbering_take(&self->numbering, &remap);
		while (++remap.sequence != record->sequence + 1)
			blk_numbering_take(&self->numbering, &remap);
		remaps->count = 0;
		return jump;
	}
	return blk_numbering_take(&self->numbering, record);
}

/* blkparse 1.3 prints the completion of a split I/O's part as if it began with the first part. */
static void mend_split_completion(struct blkparse *self, struct blk_record *record)
{
	uint64_t end = record->sector + record->bytes / SECTOR_BYTES;
	unsigned code = blk_code(record);

	self->saw_split |= code == BLK_SPLIT;
	if (!self->saw_split || !record->bytes || (code != BLK_ISSUE && code != BLK_COMPLETE))
		return;
	if (self->issued.count > ISSUED_MAX)
		map_clear(&self->issued);
	uint64_t *first = map_at(&self->issued, end, record->device);

	if (code == BLK_ISSUE) {
		*first = *first ? MIN(*first, record->sector + 1) : record->sector + 1;
		return;
	}
	if (*first > record->sector + 1) {
		record->sector = *first - 1;
		record->bytes = (uint32_t)((end - record->sector) * SECTOR_BYTES);
	}
	map_remove(&self->issued, end, record->device);
}

/* blkparse's summary, and blktrace's own, which alone says how many records were dropped. */
static enum text_line read_other_line(struct text_reader *reader, struct cursor line)
{
	static const char *const starts[] = {
		"CPU",         "Total",   "Read",       "Write",  "PC ",  "IO unplugs",
		"Input file ", "Skips: ", "Throughput", "Events", "=== ", "Trace started at ",
	};
	uint64_t dropped;

	scan_blanks(&line);
	for (size_t i = 0; i < ARRAY_COUNT(starts); i++) {
		if (!scan_starts(line, starts[i]))
			continue;
		if (scan_past(&line, "(dropped ") && scan_uint(&line, &dropped) && dropped)
			text_add_gap(reader, "blktrace", CPU_UNKNOWN, dropped);
		return LINE_READ;
	}
	return LINE_SKIPPED;
}

static enum text_line read_line(struct text_reader *reader, struct cursor text, struct batch *batch)
{
	struct blkparse *self = blkparse_of(reader);
	struct cursor rest = text;
	struct line line = { 0 };
	const struct blk_record *record = &line.record;

	if (!take_columns(&rest, &line.record))
		return read_other_line(reader, text);
	if (!parse_action(rest, &line))
		return LINE_UNREADABLE;
	/* The numbers would count the unreadable lines a second time. */
	bool after_gap = reader->gaps.count || reader->elided;

	if (!text_arrive(reader, batch, record->cpu, (int64_t)record->time))
		return LINE_READ;
	if (after_gap)
		blk_numbering_rewind(&self->numbering);
	if (!blk_is_note(record)) {
		struct blk_jump jump = take_number(self, record);

		mend_split_completion(self, &line.record);
		if (jump.count)
			blk_losses_add_jump(self->losses, batch, &self->numbering, record, jump);
		blk_losses_follow(self->losses, batch, record);
	}
	if (cursor_left(&line.comm) && !scan_equals(line.comm, "(null)"))
		blk_events_name_task(self->events, &(struct blk_record){ .time = record->time,
									 .pid = record->pid,
									 .payload = line.comm });
	blk_events_add(self->events, batch, record);
	return LINE_READ;
}

static struct text_reader *blkparse_open(struct trace *trace, struct cursor survey,
					 const struct import_options *options)
{
	struct blkparse *self = NEW(struct blkparse);
	AUTO_VALUE(text_lines_free) struct text_lines lines;

	self->events = blk_events_create(trace);
	self->losses = blk_losses_create(trace);
	trace->info.format = "blkparse text";
	text_lines_over(&lines, survey);
	for (struct cursor text; text_lines_next(&lines, &text);) {
		struct line line = { 0 };

		if (!take_columns(&text, &line.record))
			continue;
		if (trace->info.start == TIME_MIN)
			trace->info.start = (int64_t)line.record.time;
		if (parse_action(text, &line) && !blk_is_note(&line.record))
			take_number(self, &line.record);
	}
	blk_numbering_rewind(&self->numbering);
	VECTOR_FREE(self->remaps);
	return &self->reader;
}

static void blkparse_close(struct text_reader *reader)
{
	struct blkparse *self = blkparse_of(reader);

	blk_events_destroy(self->events);
	blk_losses_destroy(self->losses);
	blk_numbering_free(&self->numbering);
	map_free(&self->issued);
	VECTOR_FREE(self->remaps);
}

const struct text_format blkparse_text_format = {
	.is_event = is_event,
	.resembles_event = resembles_event,
	.open = blkparse_open,
	.read_line = read_line,
	.close = blkparse_close,
};

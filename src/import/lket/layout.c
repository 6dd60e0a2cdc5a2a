/*
 * Every layout has the same magic number and version, and the byte that should give the byte order
 * is always 2. So the order is told by the magic, and the layout by where the first record, which
 * is a registration, has its group and hook.
 */
#include "import/lket/layout.h"

#define FRAME_SIZE 8 /* layout F: a sequence number and a length, which the record repeats */
#define OLD_HEADER_LENGTH 4
#define HEADER_LENGTH 9

static bool find_magic(struct cursor *bytes, bool *framed)
{
	for (int guess = 0; guess < 4; guess++) {
		struct cursor in = { bytes->at, bytes->end, guess & 1 };
		uint32_t magic;

		*framed = guess >= 2;
		if (cursor_skip(&in, *framed ? FRAME_SIZE : 0) && cursor_u32(&in, &magic) &&
		    magic == LKET_MAGIC) {
			*bytes = in;
			return true;
		}
	}
	return false;
}

bool lket_has_header(struct input *in)
{
	struct cursor bytes = input_peek(in, FRAME_SIZE + 4);
	bool framed;

	return find_magic(&bytes, &framed);
}

/* The group and hook of the word at this offset; 0 if it is not there. */
static uint32_t id_at(struct cursor record, size_t offset)
{
	uint64_t word;

	return cursor_skip(&record, offset) && cursor_u64(&record, &word) ? word >> 16 & 0xffff : 0;
}

static int refuse_old(const struct input *in, struct cursor record, bool short_header,
		      struct error *err)
{
	const char *layout = "A (May 2006)";
	uint16_t id;

	if (!short_header || id_at(record, 12) == LKET_SYSTEM_FORMAT)
		layout = "C (July to October 2006)";
	else if (cursor_skip(&record, 4) && cursor_u16(&record, &id) && id == LKET_SYSTEM_FORMAT)
		layout = "B (June 2006)";
	return error_set(err, "%s has LKET's layout %s; only the later D, E and F can be read",
			 in->name, layout);
}

static int find_layout(const struct input *in, struct cursor record, struct lket_header *header,
		       struct error *err)
{
	if (id_at(record, 12) == LKET_SYSTEM_FORMAT)
		return refuse_old(in, record, false, err);
	/* A file that is cut before it tells has no whole record in either layout. */
	if (id_at(record, 12) == LKET_DESCRIPTION || cursor_left(&record) < 28)
		header->layout = 'D';
	else if (id_at(record, 20) >> 8 == 1)
		header->layout = 'E';
	else
		return error_set(err,
				 "%s has LKET's header, but then none of its layouts (was it "
				 "made by stap -b without -M?)",
				 in->name);
	return 0;
}

int lket_read_header(struct input *in, struct lket_header *header, struct error *err)
{
	struct cursor all = input_peek(in, 2 * LKET_HEAD_MAX), bytes = all;
	bool framed;

	*header = (struct lket_header){ .layout = 'F' };
	bool whole = find_magic(&bytes, &framed) && cursor_u16(&bytes, &header->length);

	if (whole && header->length == OLD_HEADER_LENGTH && cursor_skip(&bytes, OLD_HEADER_LENGTH))
		return refuse_old(in, bytes, true, err);
	if (!whole || !cursor_u8(&bytes, &header->major) || !cursor_u8(&bytes, &header->minor) ||
	    !cursor_u8(&bytes, &header->endianness) || !cursor_u8(&bytes, &header->timing) ||
	    !cursor_u8(&bytes, &header->bits) || !cursor_u32(&bytes, &header->timebase_khz))
		return error_set(err, "%s is cut short inside its LKET header", in->name);
	if (header->length != HEADER_LENGTH || header->timing < LKET_CYCLES ||
	    header->timing > LKET_SCHED_CLOCK)
		return error_set(err, "%s has a damaged LKET header (length %u, timing method %u)",
				 in->name, header->length, header->timing);
	header->big_endian = bytes.big_endian;
	if (!framed && find_layout(in, bytes, header, err) < 0)
		return -1;
	input_consume(in, (size_t)(bytes.at - all.at));
	return 0;
}

int lket_parse_head(const struct lket_header *header, struct cursor bytes, struct lket_head *head)
{
	const uint8_t *start = bytes.at;
	bool pids = lket_has_pids(header);
	size_t counted = pids ? 24 : 16; /* of the head, in both sizes */
	uint64_t stamp, first, last;
	uint16_t total, system;

	bytes.big_endian = header->big_endian;
	if (!cursor_skip(&bytes, header->layout == 'F' ? FRAME_SIZE : 0) ||
	    !cursor_u16(&bytes, &total) || !cursor_u16(&bytes, &system) ||
	    !cursor_u64(&bytes, &stamp) || !cursor_u64(&bytes, &first))
		return 0;
	last = first;
	if (pids && !cursor_u64(&bytes, &last))
		return 0;
	*head = (struct lket_head){
		.stamp = (int64_t)stamp,
		.id = last >> 16 & 0xffff,
		.cpu = last >> 8 & 0xff,
		.tid = (int32_t)(first >> 32),
		.pid = pids ? (int32_t)first : ID_UNKNOWN,
		.ppid = pids ? (int32_t)(last >> 32) : ID_UNKNOWN,
		.size = (size_t)(bytes.at - start),
		.system_size = system - counted,
	};
	/*
	 * The writer patches the total in afterwards. A change of frequency gets that of the next
	 * record as well, whose own then stays 0.
	 */
	if (total > system && head->id != LKET_CPU_FREQUENCY)
		head->user_size = total - system;
	return system >= counted && stamp && head->id >> 8 && !(last & 0xff) ? 1 : -1;
}

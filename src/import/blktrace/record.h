/* The records of a blktrace file: a header in the tracing host's byte order, then a payload. */
#pragma once

#include "base/cursor.h"

#define BLK_MAGIC_V1 0x65617407
#define BLK_MAGIC_V2 0x65617408
#define BLK_HEADER_V1 48
#define BLK_HEADER_V2 64
#define BLK_COMM_SIZE 16

/* The low byte of the action word. */
enum blk_code {
	BLK_QUEUE = 1,
	BLK_BACKMERGE,
	BLK_FRONTMERGE,
	BLK_GETRQ,
	BLK_SLEEPRQ,
	BLK_REQUEUE,
	BLK_ISSUE,
	BLK_COMPLETE,
	BLK_PLUG,
	BLK_UNPLUG,
	BLK_UNPLUG_TIMER,
	BLK_INSERT,
	BLK_SPLIT,
	BLK_BOUNCE,
	BLK_REMAP,
	BLK_ABORT,
	BLK_DRIVER_DATA,
	BLK_ZONE_PLUG,
	BLK_ZONE_UNPLUG,
	BLK_CODES,
};

/* The low byte of a record with BLK_IS_NOTE. */
enum blk_note {
	BLK_NOTE_PROCESS,
	BLK_NOTE_TIMESTAMP,
	BLK_NOTE_MESSAGE
};

#define BLK_HAS_CGROUP BIT(8) /* the payload begins with its id */
#define BLK_IS_READ BIT(16)
#define BLK_IS_WRITE BIT(17)
#define BLK_IS_FLUSH BIT(18)
#define BLK_IS_SYNC BIT(19)
#define BLK_IS_QUEUE BIT(20)
#define BLK_IS_REQUEUE BIT(21)
#define BLK_IS_ISSUE BIT(22)
#define BLK_IS_COMPLETE BIT(23)
#define BLK_IS_FS BIT(24)
#define BLK_IS_PASSTHROUGH BIT(25)
#define BLK_IS_NOTE BIT(26)
#define BLK_IS_AHEAD BIT(27)
#define BLK_IS_META BIT(28)
#define BLK_IS_DISCARD BIT(29)
#define BLK_IS_DRIVER_DATA BIT(30)
#define BLK_IS_FUA BIT(31)
#define BLK_IS_ZONE_COMMAND (BIT(38) - BIT(33)) /* reset, reset all, finish, open, close */

struct blk_record {
	uint64_t time, sector, action;
	uint32_t sequence, bytes, pid, device, cpu;
	uint16_t error;
	uint32_t size; /* with the header */
	struct cursor payload;
};

static inline unsigned blk_code(const struct blk_record *record)
{
	return record->action & 0xff;
}

static inline bool blk_is_note(const struct blk_record *record)
{
	return record->action & BLK_IS_NOTE;
}

enum blk_parse {
	BLK_PARSED,
	BLK_CUT_SHORT, /* `size` is what it needs at least */
	BLK_NO_RECORD,
};

/* `in` is the header after its magic, all of it. Returns the size of the payload. */
static inline __attribute__((always_inline)) uint16_t
blk_parse_header(struct cursor in, bool second_version, struct blk_record *record)
{
	uint32_t action = 0;
	uint16_t payload_size = 0;

	cursor_u32(&in, &record->sequence);
	cursor_u64(&in, &record->time);
	cursor_u64(&in, &record->sector);
	cursor_u32(&in, &record->bytes);
	if (second_version) {
		cursor_u32(&in, &record->pid);
		cursor_u64(&in, &record->action);
	} else {
		cursor_u32(&in, &action);
		cursor_u32(&in, &record->pid);
		record->action = action;
	}
	cursor_u32(&in, &record->device);
	cursor_u32(&in, &record->cpu);
	cursor_u16(&in, &record->error);
	cursor_u16(&in, &payload_size);
	return payload_size;
}

static inline __attribute__((always_inline)) enum blk_parse
blk_parse_as(struct cursor in, bool big_endian, bool second_version, struct blk_record *record)
{
	size_t size = second_version ? BLK_HEADER_V2 : BLK_HEADER_V1;
	struct cursor header;

	in.big_endian = big_endian;
	record->size = (uint32_t)size;
	if (!cursor_take(&in, size, &header))
		return BLK_CUT_SHORT;
	cursor_skip(&header, sizeof(uint32_t));
	size = blk_parse_header(header, second_version, record);
	record->size += (uint32_t)size;
	return cursor_take(&in, size, &record->payload) ? BLK_PARSED : BLK_CUT_SHORT;
}

/* Each record tells its own byte order and version. */
static inline __attribute__((always_inline)) enum blk_parse blk_parse(struct cursor in,
								      struct blk_record *record)
{
	struct cursor start = { in.at, in.end };
	uint32_t magic;

	record->size = BLK_HEADER_V1;
	if (!cursor_u32(&start, &magic))
		return BLK_CUT_SHORT;
	if (LIKELY(magic == BLK_MAGIC_V1))
		return blk_parse_as(in, false, false, record);
	bool big_endian = magic != BLK_MAGIC_V2;

	magic = big_endian ? __builtin_bswap32(magic) : magic;
	if (magic != BLK_MAGIC_V1 && magic != BLK_MAGIC_V2)
		return BLK_NO_RECORD;
	return blk_parse_as(in, big_endian, magic == BLK_MAGIC_V2, record);
}

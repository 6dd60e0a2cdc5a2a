/* Reads a page's header and steps from record to record. */
#include "ftrace/page.h"

#define MISSED_EVENTS BIT(31)
#define MISSED_COUNT_STORED BIT(30)

#define DELTA_BITS 27
#define KIND_BITS 5
#define ABSOLUTE_BITS 59
#define COMMON_FIELDS_SIZE 8

/* The kinds from 1 to 28 are records of that many words. */
enum {
	KIND_LONG_RECORD = 0,
	KIND_PADDING = 29,
	KIND_TIME_EXTEND,
	KIND_TIME_STAMP
};

void ftrace_page_open(struct ftrace_page *page, struct cursor bytes, const struct ftrace_abi *abi)
{
	uint64_t commit = 0;

	bytes.big_endian = abi->big_endian;
	*page = (struct ftrace_page){ .left = cursor_over(NULL, 0) };
	if (!cursor_u64(&bytes, &page->stamp) || !cursor_uint(&bytes, abi->long_size, &commit)) {
		page->damaged = true;
		return;
	}
	page->gap = commit & MISSED_EVENTS;
	if (!cursor_take(&bytes, commit & FTRACE_PAGE_LENGTH, &page->left)) {
		page->damaged = true;
		page->left = bytes;
	} else if (page->gap && commit & MISSED_COUNT_STORED) {
		cursor_uint(&bytes, abi->long_size, &page->missing);
	}
}

static bool end_page(struct ftrace_page *page, bool damaged)
{
	page->damaged |= damaged;
	page->left.at = page->left.end;
	return false;
}

/* An absolute stamp lacks its top bits, which are those of the time before it. */
static uint64_t absolute_stamp(uint64_t before, uint64_t low)
{
	uint64_t top = before & ~(BIT(ABSOLUTE_BITS) - 1), stamp = top | low;

	return top && stamp < before ? stamp + BIT(ABSOLUTE_BITS) : stamp;
}

bool ftrace_page_next(struct ftrace_page *page, struct ftrace_record *record)
{
	struct cursor *in = &page->left, body;
	uint32_t head, word;

	while (cursor_u32(in, &head)) {
		uint32_t kind = in->big_endian ? head >> DELTA_BITS : head % BIT(KIND_BITS);
		uint64_t delta = in->big_endian ? head % BIT(DELTA_BITS) : head >> KIND_BITS;
		uint64_t size = 4 * (uint64_t)kind;

		if (UNLIKELY(kind == KIND_LONG_RECORD || kind >= KIND_PADDING)) {
			if (kind == KIND_PADDING && !delta)
				return end_page(page, false);
			if (!cursor_u32(in, &word))
				return end_page(page, true);
			if (kind > KIND_PADDING) {
				delta |= (uint64_t)word << DELTA_BITS;
				page->stamp = kind == KIND_TIME_EXTEND
						      ? page->stamp + delta
						      : absolute_stamp(page->stamp, delta);
				continue;
			}
			/* The length counts its own word. One below 4 wraps, and is refused. */
			size = (((uint64_t)word + 3) & ~UINT64_C(3)) - 4;
		}
		/* The padding at a page's end may reach past what was committed. */
		if (!cursor_take(in, size, &body))
			return end_page(page, kind != KIND_PADDING);
		page->stamp += delta;
		if (kind == KIND_PADDING)
			continue;
		if (size < COMMON_FIELDS_SIZE)
			return end_page(page, true);
		record->data = body.at;
		record->size = (uint32_t)size;
		return true;
	}
	return end_page(page, cursor_left(in) != 0);
}

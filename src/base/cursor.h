/* The one bounds-checked way to read bytes that came from outside. A failed read takes nothing. */
#pragma once

#include <string.h>

#include "base/language.h"

struct cursor {
	const uint8_t *at, *end;
	bool big_endian;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	const uint8_t *at = data ? data : (const void *)"";

	return (struct cursor){ .at = at, .end = at + size };
}

static inline size_t cursor_left(const struct cursor *in)
{
	return (size_t)(in->end - in->at);
}

static inline bool cursor_skip(struct cursor *in, uint64_t size)
{
	if (size > cursor_left(in))
		return false;
	in->at += size;
	return true;
}

/* Splits off the next `size` bytes as a cursor of their own. */
static inline bool cursor_take(struct cursor *in, uint64_t size, struct cursor *part)
{
	if (size > cursor_left(in))
		return false;
	*part = (struct cursor){ in->at, in->at + size, in->big_endian };
	in->at += size;
	return true;
}

static inline bool cursor_copy(struct cursor *in, void *to, size_t size)
{
	if (size > cursor_left(in))
		return false;
	memcpy(to, in->at, size);
	in->at += size;
	return true;
}

static inline bool cursor_u8(struct cursor *in, uint8_t *value)
{
	return cursor_copy(in, value, 1);
}

#define CURSOR_INTEGER(bits)                                                                       \
	static inline bool cursor_u##bits(struct cursor *in, uint##bits##_t *value)                \
	{                                                                                          \
		if (!cursor_copy(in, value, sizeof(*value)))                                       \
			return false;                                                              \
		if (in->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))                    \
			*value = __builtin_bswap##bits(*value);                                    \
		return true;                                                                       \
	}
CURSOR_INTEGER(16)
CURSOR_INTEGER(32)
CURSOR_INTEGER(64)

/* An unsigned integer of 1 to 8 bytes. */
static inline bool cursor_uint(struct cursor *in, size_t size, uint64_t *value)
{
	if (size > 8 || size > cursor_left(in))
		return false;
	*value = 0;
	for (size_t i = 0; i < size; i++)
		*value = *value << 8 | in->at[in->big_endian ? i : size - 1 - i];
	in->at += size;
	return true;
}

/* Text up to and including a NUL. */
static inline bool cursor_string(struct cursor *in, const char **text)
{
	const uint8_t *nul = memchr(in->at, 0, cursor_left(in));

	if (!nul)
		return false;
	*text = (const char *)in->at;
	in->at = nul + 1;
	return true;
}

/* LEB128. */
static inline bool cursor_varint(struct cursor *in, uint64_t *value)
{
	uint64_t result = 0;

	if (LIKELY(in->at < in->end && *in->at < 0x80)) {
		*value = *in->at++;
		return true;
	}
	for (size_t i = 0; i < 10 && i < cursor_left(in); i++) {
		result |= (uint64_t)(in->at[i] & 0x7f) << (7 * i);
		if (in->at[i] < 0x80) {
			in->at += i + 1;
			*value = result;
			return true;
		}
	}
	return false;
}

/* The same where one byte and two are both common, so that a branch on that would often be wrong.
 */
static inline bool cursor_short_varint(struct cursor *in, uint64_t *value)
{
	if (UNLIKELY(cursor_left(in) < 2 || in->at[0] & in->at[1] & 0x80))
		return cursor_varint(in, value);
	uint64_t first = in->at[0], more = first >> 7;

	*value = (first & 0x7f) | (((uint64_t)in->at[1] << 7) & (0 - more));
	in->at += 1 + more;
	return true;
}

#define SHORT_VARINTS 8

/* Whether that many varints of one byte come next, which a loop can then take without checks. */
static inline bool cursor_at_short_varints(const struct cursor *in)
{
	uint64_t bytes;

	if (cursor_left(in) < SHORT_VARINTS)
		return false;
	memcpy(&bytes, in->at, SHORT_VARINTS);
	return !(bytes & UINT64_C(0x8080808080808080));
}

/* Zigzag coding keeps small negative numbers small. */
static inline uint64_t zigzag(uint64_t value)
{
	return value << 1 ^ (0 - (value >> 63));
}

static inline uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ (0 - (value & 1));
}

static inline bool cursor_signed(struct cursor *in, int64_t *value)
{
	uint64_t coded;

	if (!cursor_varint(in, &coded))
		return false;
	*value = (int64_t)unzigzag(coded);
	return true;
}

/* A varint length, then that many bytes. */
static inline bool cursor_sized(struct cursor *in, struct cursor *part)
{
	struct cursor rest = *in;
	uint64_t size;

	if (!cursor_varint(&rest, &size) || !cursor_take(&rest, size, part))
		return false;
	*in = rest;
	return true;
}

/*
 * Integers as text, without printf. Each function writes at `at`, returns the end, and may
 * scribble on up to DIGITS_ROOM bytes (or the width, if that is more).
 */
#pragma once

#include <endian.h>
#include <string.h>

#include "base/language.h"

#define DIGITS_ROOM 32

/* The eight decimal digits of `value`, one a byte as 0 to 9, the first in the lowest byte. */
static inline uint64_t eight_digits(uint32_t value)
{
	uint64_t halves = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t hundreds = (halves * 10486 >> 20) & UINT64_C(0x7f0000007f);
	uint64_t pairs = (halves - 100 * hundreds) << 16 | hundreds;
	uint64_t tens = (pairs * 103 >> 10) & UINT64_C(0x000f000f000f000f);

	return (pairs - 10 * tens) << 8 | tens;
}

static inline char *put_word(char *at, uint64_t bytes, size_t count)
{
	bytes = htole64(bytes);
	memcpy(at, &bytes, sizeof(bytes));
	return at + count;
}

#define ASCII_ZEROS UINT64_C(0x3030303030303030)

/* Exactly eight digits. */
static inline char *put_eight_digits(char *at, uint32_t value)
{
	return put_word(at, eight_digits(value) | ASCII_ZEROS, 8);
}

char *put_large_uint(char *at, uint64_t value);

static inline char *put_uint(char *at, uint64_t value)
{
	if (UNLIKELY(value >= 100000000))
		return put_large_uint(at, value);
	uint64_t digits = eight_digits((uint32_t)value);
	unsigned skip = (unsigned)__builtin_ctzll(digits | BIT(56)) & 56;

	return put_word(at, (digits | ASCII_ZEROS) >> skip, 8 - skip / 8);
}

static inline char *put_int(char *at, int64_t value)
{
	*at = '-';
	return put_uint(at + (value < 0), value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

/* The eight hexadecimal digits of `value` as characters, the first in the lowest byte. */
static inline uint64_t eight_hex_digits(uint32_t value)
{
	uint64_t spread = value;

	spread = (spread | spread << 16) & UINT64_C(0x0000ffff0000ffff);
	spread = (spread | spread << 8) & UINT64_C(0x00ff00ff00ff00ff);
	spread = (spread | spread << 4) & UINT64_C(0x0f0f0f0f0f0f0f0f);
	uint64_t letters =
		(spread + UINT64_C(0x0606060606060606)) >> 4 & UINT64_C(0x0101010101010101);

	return __builtin_bswap64(spread + ASCII_ZEROS + letters * ('a' - '9' - 1));
}

/* With "0x" in front. */
static inline char *put_hex(char *at, uint64_t value)
{
	unsigned count = (67 - (unsigned)__builtin_clzll(value | 1)) / 4;

	value <<= 64 - 4 * count;
	at[0] = '0';
	at[1] = 'x';
	put_word(at + 2, eight_hex_digits((uint32_t)(value >> 32)), 8);
	if (count > 8)
		put_word(at + 10, eight_hex_digits((uint32_t)value), 8);
	return at + 2 + count;
}

/* Right-aligned in `width` characters, like printf's %*lld. */
char *put_int_right(char *at, int64_t value, unsigned width);
/* Nanoseconds as seconds with nine decimals, the whole part right-aligned in `width`. */
char *put_seconds(char *at, int64_t ns, unsigned width);

static inline char *put_bytes(char *at, const void *data, size_t size)
{
	memcpy(at, data, size);
	return at + size;
}

#define PUT_LITERAL(at, literal) put_bytes(at, literal, sizeof(literal) - 1)

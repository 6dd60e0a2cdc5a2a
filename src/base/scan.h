/* The cursor's reads for text. As there, one that fails takes nothing. */
#pragma once

#include "base/cursor.h"

static inline bool is_digit(uint8_t byte)
{
	return byte >= '0' && byte <= '9';
}

static inline bool is_blank(uint8_t byte)
{
	return byte == ' ' || byte == '\t';
}

/* Of a name in C. */
static inline bool is_name_byte(uint8_t byte)
{
	return is_digit(byte) || byte == '_' || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

/* The next byte, or 0 at the end. */
static inline uint8_t scan_peek(const struct cursor *in)
{
	return in->at < in->end ? *in->at : 0;
}

static inline bool scan_char(struct cursor *in, char wanted)
{
	if (in->at == in->end || *in->at != (uint8_t)wanted)
		return false;
	in->at++;
	return true;
}

static inline bool scan_starts(struct cursor in, const char *text)
{
	return cursor_left(&in) >= strlen(text) && !memcmp(in.at, text, strlen(text));
}

static inline bool scan_equals(struct cursor in, const char *text)
{
	return cursor_left(&in) == strlen(text) && scan_starts(in, text);
}

static inline bool scan_text(struct cursor *in, const char *text)
{
	return scan_starts(*in, text) && cursor_skip(in, strlen(text));
}

/* Takes the text off the end. */
static inline bool scan_suffix(struct cursor *in, const char *text)
{
	size_t length = strlen(text);

	if (cursor_left(in) < length || memcmp(in->end - length, text, length) != 0)
		return false;
	in->end -= length;
	return true;
}

/* Moves to just after the first place where the text stands. */
static inline bool scan_past(struct cursor *in, const char *text)
{
	const uint8_t *found = memmem(in->at, cursor_left(in), text, strlen(text));

	if (found)
		in->at = found + strlen(text);
	return found;
}

/* Returns whether there were any. */
static inline bool scan_blanks(struct cursor *in)
{
	const uint8_t *start = in->at, *at = start;

	while (at < in->end && is_blank(*at))
		at++;
	in->at = at;
	return at != start;
}

static inline struct cursor scan_trimmed(struct cursor in)
{
	scan_blanks(&in);
	while (in.end > in.at && is_blank(in.end[-1]))
		in.end--;
	return in;
}

/* Splits off what stands before the next blank. */
static inline struct cursor scan_word(struct cursor *in)
{
	struct cursor word = { in->at, in->at };

	while (word.end < in->end && !is_blank(*word.end))
		word.end++;
	in->at = word.end;
	return word;
}

/* Splits off a name in C, or a symbol such as "tcp_poll.isra.0". It may be empty. */
static inline struct cursor scan_name(struct cursor *in)
{
	struct cursor name = { in->at, in->at };

	while (name.end < in->end && (is_name_byte(*name.end) || *name.end == '.'))
		name.end++;
	in->at = name.end;
	return name;
}

/* Splits off what stands before the next such byte, and takes that too. */
static inline bool scan_until(struct cursor *in, char stop, struct cursor *part)
{
	const uint8_t *found = memchr(in->at, stop, cursor_left(in));

	if (!found)
		return false;
	*part = (struct cursor){ in->at, found };
	in->at = found + 1;
	return true;
}

/* The last line may lack its newline. */
static inline bool scan_line(struct cursor *in, struct cursor *line)
{
	if (scan_until(in, '\n', line))
		return true;
	*line = *in;
	in->at = in->end;
	return cursor_left(line);
}

/* Decimal digits. It fails on a number that does not fit. */
static inline bool scan_uint(struct cursor *in, uint64_t *value)
{
	const uint8_t *at = in->at;
	uint64_t sum = 0;

	for (; at < in->end && is_digit(*at); at++)
		if (__builtin_mul_overflow(sum, 10, &sum) ||
		    __builtin_add_overflow(sum, *at - '0', &sum))
			return false;
	if (at == in->at)
		return false;
	in->at = at;
	*value = sum;
	return true;
}

static inline bool scan_uint_below(struct cursor *in, uint64_t limit, uint32_t *value)
{
	struct cursor rest = *in;
	uint64_t number;

	if (!scan_uint(&rest, &number) || number >= limit)
		return false;
	*in = rest;
	*value = (uint32_t)number;
	return true;
}

/* A number past INT64_MAX wraps, as a kernel prints some signed values without their sign. */
static inline bool scan_int(struct cursor *in, int64_t *value)
{
	struct cursor rest = *in;
	bool negative = scan_char(&rest, '-');
	uint64_t size;

	if (!scan_uint(&rest, &size))
		return false;
	*in = rest;
	*value = (int64_t)(negative ? 0 - size : size);
	return true;
}

/* Up to 16 digits in lower case, with or without "0x". */
static inline bool scan_hex(struct cursor *in, uint64_t *value)
{
	const uint8_t *first = in->at + (scan_starts(*in, "0x") ? 2 : 0), *at = first;
	uint64_t sum = 0;

	for (; at < in->end && (is_digit(*at) || (*at >= 'a' && *at <= 'f')); at++)
		sum = sum << 4 | (is_digit(*at) ? *at - '0' : *at - 'a' + 10);
	if (at == first || at - first > 16)
		return false;
	in->at = at;
	*value = sum;
	return true;
}

/* "12.345" of a `unit`, which is a power of ten. `places` is how many digits follow the point. */
static inline bool scan_decimal(struct cursor *in, int64_t unit, int64_t *value, unsigned *places)
{
	struct cursor rest = *in;
	uint64_t whole;

	if (!scan_uint(&rest, &whole) || whole >= (uint64_t)(INT64_MAX / unit) - 1)
		return false;
	*value = (int64_t)whole * unit;
	*places = 0;
	if (scan_char(&rest, '.')) {
		for (; is_digit(scan_peek(&rest)); rest.at++, ++*places) {
			unit /= 10;
			*value += unit * (*rest.at - '0');
		}
	}
	*in = rest;
	return true;
}

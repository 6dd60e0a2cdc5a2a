/* The less common cases of integers as text. */
#include "base/digits.h"

char *put_large_uint(char *at, uint64_t value)
{
	uint64_t high = value / 100000000;

	if (high >= 100000000)
		at = put_eight_digits(put_uint(at, high / 100000000), (uint32_t)(high % 100000000));
	else
		at = put_uint(at, high);
	return put_eight_digits(at, (uint32_t)(value % 100000000));
}

static char *put_right(char *at, const char *text, size_t length, unsigned width)
{
	for (size_t i = length; i < width; i++)
		*at++ = ' ';
	return put_bytes(at, text, length);
}

char *put_int_right(char *at, int64_t value, unsigned width)
{
	char digits[DIGITS_ROOM];

	return put_right(at, digits, (size_t)(put_int(digits, value) - digits), width);
}

char *put_seconds(char *at, int64_t ns, unsigned width)
{
	uint64_t size = ns < 0 ? 0 - (uint64_t)ns : (uint64_t)ns;
	uint32_t fraction = (uint32_t)(size % 1000000000);
	char whole[DIGITS_ROOM] = "-";
	char *end = put_uint(whole + (ns < 0), size / 1000000000);

	at = put_right(at, whole, (size_t)(end - whole), width);
	*at++ = '.';
	*at++ = (char)('0' + fraction / 100000000);
	return put_eight_digits(at, fraction % 100000000);
}

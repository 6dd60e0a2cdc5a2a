/* Parses and prints quantities with units. */
#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "base/digits.h"

struct unit {
	const char *name;
	uint64_t scale;
};

static const struct unit time_units[] = {
	{ "ns", 1 },
	{ "us", NS_PER_US },
	{ "ms", NS_PER_MS },
	{ "s", NS_PER_S },
	{ "", NS_PER_S },
	{ "\xc2\xb5s", NS_PER_US },
	{ "m", 60 * NS_PER_S },
	{ "min", 60 * NS_PER_S },
	{ "h", 3600 * NS_PER_S },
};

static const struct unit size_units[] = {
	{ "B", 1 },         { "KiB", BIT(10) }, { "MiB", BIT(20) }, { "GiB", BIT(30) },
	{ "TiB", BIT(40) }, { "", 1 },          { "K", BIT(10) },   { "M", BIT(20) },
	{ "G", BIT(30) },   { "T", BIT(40) },   { "KB", BIT(10) },  { "MB", BIT(20) },
	{ "GB", BIT(30) },  { "TB", BIT(40) },
};

bool parse_uint(const char *text, uint64_t *value)
{
	bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	*value = strtoull(text, &end, hex ? 16 : 10);
	return !errno && !*end;
}

/* Decimals are kept as an integer, so that 0.3s is exactly 300,000,000 ns. */
static bool parse_quantity(const char *text, const struct unit *units, size_t count,
			   int (*compare)(const char *, const char *), uint64_t *value)
{
	unsigned __int128 number = 0, divisor = 1;
	bool fraction = false;
	size_t digits = 0;

	for (; isdigit((unsigned char)*text) || (*text == '.' && !fraction); text++) {
		if (*text == '.') {
			fraction = true;
			continue;
		}
		if (++digits > 24)
			return false;
		number = number * 10 + (unsigned)(*text - '0');
		divisor *= fraction ? 10 : 1;
	}
	text += *text == ' ';
	for (size_t i = 0; digits && i < count; i++) {
		if (!compare(text, units[i].name)) {
			number = number * units[i].scale / divisor;
			*value = (uint64_t)number;
			return number <= INT64_MAX;
		}
	}
	return false;
}

int parse_duration(const char *text, int64_t *ns, struct error *err)
{
	uint64_t value;

	if (!parse_quantity(text, time_units, ARRAY_COUNT(time_units), strcmp, &value))
		return error_usage(err, "'%s' is not a time like 1s, 250ms or 50us", text);
	*ns = (int64_t)value;
	return 0;
}

int parse_size(const char *text, uint64_t *bytes, struct error *err)
{
	if (!parse_quantity(text, size_units, ARRAY_COUNT(size_units), strcasecmp, bytes))
		return error_usage(err, "'%s' is not a size like 4096, 64K or 16M", text);
	return 0;
}

/* Three significant digits in the largest of the first `count` units that fits. */
static char *put_scaled(char *at, uint64_t value, const struct unit *units, size_t count)
{
	const struct unit *unit = &units[count - 1];

	while (unit > units && value < unit->scale)
		unit--;
	uint64_t whole = value / unit->scale;
	unsigned shown = unit == units || whole >= 100 ? 1 : whole >= 10 ? 10 : 100;
	uint64_t rounded =
		whole * shown + (value % unit->scale * shown + unit->scale / 2) / unit->scale;

	at = put_uint(at, rounded / shown);
	if (shown > 1)
		*at++ = '.';
	for (unsigned place = shown / 10; place; place /= 10)
		*at++ = (char)('0' + rounded / place % 10);
	return put_bytes(at, unit->name, strlen(unit->name));
}

char *put_duration(char *at, int64_t ns)
{
	*at = '-';
	return put_scaled(at + (ns < 0), ns < 0 ? 0 - (uint64_t)ns : (uint64_t)ns, time_units, 4);
}

char *put_size(char *at, uint64_t bytes)
{
	return put_scaled(at, bytes, size_units, 5);
}

char *put_count(char *at, uint64_t count)
{
	char digits[DIGITS_ROOM];
	size_t length = (size_t)(put_uint(digits, count) - digits);

	for (size_t i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*at++ = ',';
		*at++ = digits[i];
	}
	return at;
}

struct unit_text duration_text(int64_t ns)
{
	struct unit_text result;

	*put_duration(result.text, ns) = '\0';
	return result;
}

struct unit_text size_text(uint64_t bytes)
{
	struct unit_text result;

	*put_size(result.text, bytes) = '\0';
	return result;
}

struct unit_text count_text(uint64_t count)
{
	struct unit_text result;

	*put_count(result.text, count) = '\0';
	return result;
}

int64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Times, sizes and counts as people write and read them. */
#pragma once

#include "base/error.h"

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* Decimal, or hexadecimal after 0x; nothing else may be in the text. */
bool parse_uint(const char *text, uint64_t *value);
/* "1s", "2.5ms", "50us", "10ns", "5m", "1h". A bare number is seconds. */
int parse_duration(const char *text, int64_t *ns, struct error *err);
/* "4096", "64K", "1.5MiB", "2G"; always powers of 1024. */
int parse_size(const char *text, uint64_t *bytes, struct error *err);

/* These write at most UNITS_ROOM bytes and return the end, like those of digits.h. */
#define UNITS_ROOM 48
char *put_duration(char *at, int64_t ns);  /* 1.25ms */
char *put_size(char *at, uint64_t bytes);  /* 16.0MiB */
char *put_count(char *at, uint64_t count); /* 1,234,567 */

/* The same as a value, for messages: printf("%s", duration_text(ns).text). */
struct unit_text {
	char text[UNITS_ROOM];
};

struct unit_text duration_text(int64_t ns);
struct unit_text size_text(uint64_t bytes);
struct unit_text count_text(uint64_t count);

int64_t monotonic_ns(void);

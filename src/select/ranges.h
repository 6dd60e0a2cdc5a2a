/* Sets of numbers as options give them: 7, 2-5. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct range {
	uint64_t low, high;
};

/* A zeroed one was not given, and holds every number. */
struct ranges {
	VECTOR(struct range) all;
};

/* Adds one range for each word. `option` is for the error. */
int ranges_parse(struct ranges *ranges, const struct words *words, const char *option,
		 struct error *err);

static inline bool range_holds(struct range range, uint64_t value)
{
	return value >= range.low && value <= range.high;
}

static inline bool ranges_hold(const struct ranges *ranges, uint64_t value)
{
	for (size_t i = 0; i < ranges->all.count; i++)
		if (range_holds(ranges->all.items[i], value))
			return true;
	return !ranges->all.count;
}

/* Parses numbers and ranges. */
#include "select/ranges.h"

#include <string.h>

#include "base/units.h"

int ranges_parse(struct ranges *ranges, const struct words *words, const char *option,
		 struct error *err)
{
	for (size_t i = 0; i < words->count; i++) {
		AUTO(free) char *low = memory_copy_string(words->items[i]);
		char *dash = strchr(low, '-');
		struct range *range = VECTOR_ADD(ranges->all);

		if (dash)
			*dash = '\0';
		if (!parse_uint(low, &range->low) ||
		    !parse_uint(dash ? dash + 1 : low, &range->high) || range->high < range->low)
			return error_usage(err, "%s: '%s' is not a number or a range like 2-5",
					   option, words->items[i]);
	}
	return 0;
}

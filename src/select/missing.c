/* Works out what is missing from an answer, and puts it in words. */
#include "select/missing.h"

#include "base/escape.h"
#include "base/units.h"

struct missing missing_from(const struct trace *trace)
{
	const struct trace_info *info = &trace->info;

	return (struct missing){
		.gaps = info->gaps,
		.gaps_uncounted = info->gaps_uncounted,
		.lost = info->lost,
		.damaged = info->damaged,
		.dropped = info->first_chunk != 0,
	};
}

void missing_describe(const struct missing *missing, struct buffer *out)
{
	if (missing->lost)
		buffer_printf(out, "%s%s events lost", missing->gaps_uncounted ? "more than " : "",
			      count_text(missing->lost).text);
	else if (missing->gaps)
		buffer_add_string(out, "an unknown number of events lost");
	if (missing->damaged)
		buffer_printf(out, "%scut short or damaged", missing->gaps ? "; " : "");
	if (!missing_by_accident(missing))
		buffer_add_string(out,
				  missing->dropped ? "nothing lost in that time" : "nothing lost");
	if (missing->dropped)
		buffer_add_string(out, "; earlier events were dropped");
	if (missing->filtered) {
		buffer_add_string(out, "; filtered by ");
		escape_text(out, missing->filtered, strlen(missing->filtered));
	}
}

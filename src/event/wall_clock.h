/*
 * From the trace's clock to the calendar's. The two drift apart when the machine is suspended or
 * its clock is set, so a trace lists each such step.
 */
#pragma once

#include "base/units.h"
#include "event/trace.h"

/* At `time` the wall clock was found to show `wall`, in nanoseconds since 1970. In time order. */
void trace_add_clock_step(struct trace *trace, int64_t time, int64_t wall);
/* Nanoseconds since 1970. The trace has a `wall_start`. */
int64_t trace_wall_time(const struct trace *trace, int64_t time);
/* The reverse: the first time at which the wall clock showed at least `wall`. */
int64_t trace_time_of_wall(const struct trace *trace, int64_t wall);
/* In the local zone, as --since takes it: "2026-03-14 02:55:10 +0100". A fraction is to the ms. */
struct unit_text wall_text(int64_t wall);

/* The clocks that a trace buffer can run on. */
#pragma once

#include "event/trace.h"

/* By the number that the kernel keeps for an instance. */
const char *ftrace_clock_name(uint64_t id);
bool ftrace_clock_counts_ns(const char *name);
/* Names the trace's clock, and warns if it counts something other than nanoseconds. */
void ftrace_set_clock(struct trace *trace, const char *name);

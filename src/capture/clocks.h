/* The clocks of a capture. Its times are on the recorder's own CLOCK_MONOTONIC. */
#pragma once

#include "event/trace.h"

/* What to add to a time of the kernel's. It is not 0 in a time namespace. */
int64_t clocks_namespace_offset(void);

/* Makes now the trace's start. The first engine calls it after slow set-up, before any event. */
void clocks_stamp_start(struct trace *trace);

/* Notes in the trace if the wall clock was set, or the machine slept, since the last call. */
void clocks_follow_wall(struct trace *trace);

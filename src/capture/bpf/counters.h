/* The recorder's end of the counters of calls that are left out. See counter_record.h. */
#pragma once

#include "capture/bpf/decoder.h"

/* Fills in the settings that tell the programs which calls to count. */
void counters_plan(struct settings *settings, const struct capture_plan *plan);

/* `clock_offset` turns the kernel's times into the trace's. */
struct counters *counters_map(int map_fd, int64_t clock_offset, struct error *err);
void counters_destroy(struct counters *counters);

/* Adds the last totals of a thread that has exited or called exec, and frees its counters. */
void counters_end_thread(struct decoder *decoder, uint32_t tid);
/* Adds the entries of the open calls that have become slow, and the totals if they are due. */
void counters_review(struct decoder *decoder, bool final);

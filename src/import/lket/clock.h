/* From a record's stamp to the time since the start: the true one, and the original converter's. */
#pragma once

#include "import/lket/layout.h"

#define LKET_CPUS 256

/* Where a CPU stood at its last change of frequency. */
struct lket_cpu_clock {
	int64_t khz, stamp, ns;
	int64_t shown_stamp, shown_usec;
};

struct lket_clock {
	enum lket_timing timing;
	int64_t start;
	struct lket_cpu_clock cpus[LKET_CPUS];
};

void lket_clock_init(struct lket_clock *clock, const struct lket_header *header, int64_t start);
int64_t lket_clock_ns(const struct lket_clock *clock, const struct lket_head *head);
/* It takes the timebase for cycles a microsecond, so on cycles these are really milliseconds. */
int64_t lket_clock_shown_usec(const struct lket_clock *clock, const struct lket_head *head);
/* `file` is the place of the record's file among the inputs. */
void lket_clock_change(struct lket_clock *clock, const struct lket_head *head, size_t file,
		       int64_t khz);

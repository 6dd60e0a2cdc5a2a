/* The kernel's names for its softirqs. */
#pragma once

#include "base/language.h"

/* NULL if the number is not known. */
static inline const char *softirq_name(uint64_t number)
{
	static const char *const names[] = {
		"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
		"IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU",
	};

	return number < ARRAY_COUNT(names) ? names[number] : NULL;
}

/* The kernel's names for its softirqs. The BPF programs include this too. */
#pragma once

#define SOFTIRQ_NAME_BYTES 16

/* NULL if the number is not known. */
static inline const char *softirq_name(unsigned long number)
{
	static const char names[][SOFTIRQ_NAME_BYTES] = {
		"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
		"IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU",
	};

	return number < sizeof(names) / sizeof(names[0]) ? names[number] : 0;
}

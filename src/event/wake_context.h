/* In whose name a wake-up or a signal comes. The BPF programs include this too. */
#pragma once

enum wake_context {
	CONTEXT_UNKNOWN,
	CONTEXT_TASK,
	CONTEXT_TIMER,
	CONTEXT_DISK,
	CONTEXT_NETWORK,
	CONTEXT_INTERRUPT, /* any other; from ftrace's records, one of unknown kind */
	WAKE_CONTEXTS,
};

/* The public name. That of CONTEXT_UNKNOWN is empty. */
static inline const char *wake_context_name(enum wake_context context)
{
	static const char names[WAKE_CONTEXTS][12] = {
		"", "task", "timer", "disk", "network", "interrupt",
	};

	return names[context];
}

/* The context of a softirq, by its number. softirqs.h has their names. */
static inline enum wake_context softirq_context(unsigned long number)
{
	switch (number) {
	case 1:
	case 8:
		return CONTEXT_TIMER;
	case 2:
	case 3:
		return CONTEXT_NETWORK;
	case 4:
	case 5:
		return CONTEXT_DISK;
	default:
		return CONTEXT_INTERRUPT;
	}
}

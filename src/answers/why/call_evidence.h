/*
 * What system calls tell about waits, for a trace that has no context in its wake-ups or no
 * scheduling at all: how long a thread was in a call that can sleep, whether that timed out, and
 * who began a call that can wake others just before a sleep ended.
 */
#pragma once

#include "answers/why/sched_history.h"

enum waking_call {
	WAKES_FUTEX,
	WAKES_READER,
	WAKES_FILE_LOCK,
	WAKES_PARENT,
	WAKING_CALLS,
};

/* A zeroed one is empty. */
struct call_evidence {
	/* Each stretch runs from the entry of such a call to the next, labelled with its task. */
	struct timeline wakers[WAKING_CALLS];
	VECTOR(uint8_t) wakes_by_name; /* a mask of enum waking_call, with the top bit once known */
};

void call_evidence_want(struct trace *trace);
void call_evidence_add(struct call_evidence *evidence, struct sched_history *history,
		       const struct batch *batch);
void call_evidence_free(struct call_evidence *evidence);

/* Who probably ended this sleep, and when; the label is TASK_INFO_NONE if nobody suggests itself.
 */
struct stretch likely_waker(struct call_evidence *evidence, const struct sched_history *history,
			    const struct activity *activity, struct stretch sleep);

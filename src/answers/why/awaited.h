/*
 * What ends a sleep need not be what the thread was waiting for. A later sleep then stands for it:
 *
 *   a repeat     The thread went straight back to the same wait, after a time-out, a signal or a
 *                wake-up that it made nothing of.
 *   an ending    It waited for several children or threads, and one that was there all along ended
 *                much later.
 *   an exchange  It is an event loop, which served others between a question and its answer.
 *   a job        It is a kernel worker, which was woken for other jobs before the one that counts.
 */
#pragma once

#include "answers/why/sched_history.h"

struct awaited {
	struct stretch sleep; /* the one that was given, or a later one */
	bool in_doubt;        /* its own waker stays, but has a rival */
};

struct awaited_query {
	struct thread_history *thread;
	struct stretch sleep;
	int64_t limit;      /* sleeps that begin from then on do not count */
	bool woke_at_limit; /* the thread then woke the one that is to be explained */
	uint64_t *steps;
};

struct awaited search_awaited(struct sched_history *history, const struct awaited_query *query);

static inline bool is_idle_worker(const struct activity *activity)
{
	return activity_is_idle(activity) && activity->syscall == STRING_EMPTY;
}

/* Most sleeps are what they seem. */
static inline bool needs_search(const struct thread_history *thread,
				const struct activity *activity)
{
	if (activity->flags & (ACTIVITY_IN_KERNEL | ACTIVITY_ON_LOCK | ACTIVITY_FROM_CALL |
			       ACTIVITY_SUMMED) ||
	    activity->wait == WAIT_SLEEP)
		return false;
	return thread->notes.may_repeat || thread->notes.endings.count ||
	       activity->wait == WAIT_POLL || is_idle_worker(activity);
}

/* Who ended a sleep or, for a child that is still awaited, would have. Or TASK_INFO_NONE. */
task_info_id awaited_task(const struct sched_history *history, const struct activity *activity);

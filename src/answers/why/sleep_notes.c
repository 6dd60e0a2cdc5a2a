/* Most sleeps leave nothing behind but a few times. */
#include "answers/why/sched_history.h"

#include "select/subject.h"

static void note_length(struct sleep_notes *notes, struct stretch sleep)
{
	uint64_t length = (uint64_t)wrapping_sub(sleep.end, sleep.start);

	notes->second_longest = MAX(notes->second_longest, MIN(length, notes->longest));
	notes->longest = MAX(notes->longest, length);
}

static bool is_ending(const struct activity *activity)
{
	if (activity->flags & ACTIVITY_UNFINISHED)
		return activity->wait == WAIT_CHILD;
	return activity->waker.context == CONTEXT_TASK &&
	       (activity->wait == WAIT_CHILD || activity->traits & WAIT_BY_EXIT);
}

static void note_waker(struct sched_history *history, struct thread_history *thread,
		       const struct activity *activity, struct stretch sleep)
{
	const struct thread_history *waker = history_thread(history, activity->waker.task);
	struct sleep_notes *notes = &thread->notes;

	if (subject_pid(trace_task_info(history->trace, activity->waker.task)) ==
	    thread->parent_pid)
		notes->prodded_at = sleep.end;
	if (activity->wait == WAIT_POLL && waker->notes.asker == thread &&
	    waker->notes.asked_at < notes->last_woken)
		*VECTOR_ADD(notes->exchanges) = (struct exchange){ waker->notes.asked_at, sleep };
	if (activity->wait == WAIT_POLL || activity->wait == WAIT_SOCKET ||
	    activity->wait == WAIT_PIPE || activity->traits & WAIT_IDLE) {
		notes->asker = waker;
		notes->asked_at = sleep.end;
	}
}

void sleep_notes_add(struct sched_history *history, struct thread_history *thread,
		     struct stretch sleep)
{
	const struct activity *activity = history_activity(history, sleep.label);
	struct sleep_notes *notes = &thread->notes;
	bool by_signal = activity->traits & WAIT_BY_SIGNAL;

	if (activity->flags & (ACTIVITY_IN_KERNEL | ACTIVITY_SUMMED))
		return;
	note_length(notes, sleep);
	notes->may_repeat |= by_signal || activity->flags & ACTIVITY_REPEATS;
	if (UNLIKELY(is_ending(activity)))
		VECTOR_ADD(notes->endings)->sleep = sleep;
	else if (UNLIKELY(by_signal) && activity->waker.context == CONTEXT_TASK)
		notes->prodded_at = sleep.end;
	if (activity->waker.task != TASK_INFO_NONE)
		note_waker(history, thread, activity, sleep);
	notes->last_woken = sleep.end;
}

void sleep_notes_free(struct sleep_notes *notes)
{
	VECTOR_FREE(notes->endings);
	VECTOR_FREE(notes->exchanges);
}

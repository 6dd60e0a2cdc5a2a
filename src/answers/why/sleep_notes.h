/* What is noted about one thread's sleeps as they come, for awaited.h to judge them by. */
#pragma once

#include "answers/why/timeline.h"
#include "select/window.h"

struct sched_history;
struct thread_history;

/* A sleep until the end of a child or of a joined thread. */
struct ending {
	struct stretch sleep;
	uint32_t awaited; /* awaited.c's own: the index of the ending that it was on the way to */
	bool in_doubt;
};

/* The thread woke another, and served others until that one answered. */
struct exchange {
	int64_t asked_at;
	struct stretch answer;
};

/* The result of a search, which holds for all sleeps that end in `ends`, under this `limit`. */
struct found_sleep {
	struct window ends;
	int64_t limit;
	struct stretch sleep;
};

/* A zeroed one is empty. */
struct sleep_notes {
	VECTOR(struct ending) endings;
	VECTOR(struct exchange) exchanges;
	const struct thread_history *asker; /* the last task that woke it from a wait for work */
	int64_t asked_at, last_woken;
	int64_t prodded_at; /* when its parent or a signal last woke it */
	uint64_t longest, second_longest;
	bool may_repeat;

	/* awaited.c's own. */
	size_t endings_judged;
	struct found_sleep next_answer, last_answer, last_sleep;
};

/* The label of `sleep` is its activity. */
void sleep_notes_add(struct sched_history *history, struct thread_history *thread,
		     struct stretch sleep);
void sleep_notes_free(struct sleep_notes *notes);

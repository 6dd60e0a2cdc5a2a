/*
 * One answer for each stretch of time, handed on as soon as it is over. An event counts where it
 * happened, and a call or an I/O where it ended. A thread's time is divided among them.
 */
#pragma once

#include "answers/answer.h"

/* Set all but `any_rows` and `begun`. */
struct intervals {
	struct answer *answer;
	const struct selection *selection;
	int64_t length_ns; /* 0 for one answer about everything */
	/* Gets the finished answer, and may take its rows. */
	int (*show)(void *context, struct answer *answer, struct error *err);
	void *context;
	bool any_rows, begun;
};

int intervals_add(struct intervals *intervals, const struct batch *batch, struct error *err);
int intervals_finish(struct intervals *intervals, struct error *err);

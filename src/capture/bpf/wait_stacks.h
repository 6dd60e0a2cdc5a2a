/*
 * Gives a long wait its user stack, which comes after its wait.state.
 *
 * Only the wake-up shows that a sleep was long, and that runs in another task, which cannot read
 * the sleeper's memory. But a thread's user stack does not change while it is in a system call. So
 * the sleeper is marked, and copies its stack itself when it next sleeps or returns.
 */
#pragma once

#include "event/batch.h"
#include "symbols/user/unwinder.h"

struct awaited_stack {
	int64_t time; /* just before its wait.state */
	uint32_t tid;
	bool has_come;
	string_id bare;
	uint64_t ticket;
};

/* Set `unwinder` and `field`, and zero the rest. */
struct wait_stacks {
	struct unwinder *unwinder;
	unsigned field;
	VECTOR(struct awaited_stack) all; /* in time order */
};

void wait_stacks_free(struct wait_stacks *stacks);
void wait_stacks_keep(const struct wait_stacks *stacks);

void wait_stacks_expect(struct wait_stacks *stacks, uint32_t tid, int64_t time);
void wait_stacks_take(struct wait_stacks *stacks, uint32_t tid, string_id bare);
/* With all records before `limit` read: the time from which events must wait, or TIME_MAX. */
int64_t wait_stacks_whole_before(const struct wait_stacks *stacks, int64_t limit);
/* Fills in a batch that is being delivered, and forgets what lies before its limit. */
void wait_stacks_fill(struct wait_stacks *stacks, struct batch *batch, int64_t limit);

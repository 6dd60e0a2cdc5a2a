/*
 * Finds the system calls that are hits before they return: those that have outlasted a limit on
 * `duration` in the condition, with the rest of it sure to hold.
 */
#pragma once

#include "select/where.h"
#include "stages/syscalls.h"

struct hangs {
	struct where *where;
	VECTOR(type_id) types;  /* of `syscalls` and `unfinished`, those that are tried */
	VECTOR(int64_t) limits; /* ascending */
	/* For how long past its limit a call may go on and still be a hit only when it returns. */
	int64_t grace_ns;
	struct batch *trial;
	struct call_stretches stretches;
	struct map places; /* in `stretches`, by task and time */
	struct map spent;  /* the calls that have had their hit, and its time */

	/* What the last batch gave. A row's duration is 1 ns more than the limit that it passed. */
	struct batch *found;
};

void hangs_init(struct hangs *hangs, struct where *where, struct trace *trace, const bool *tried);
void hangs_free(struct hangs *hangs);

/* Fills `found`. All before `reached` was looked at with earlier batches. */
void hangs_find(struct hangs *hangs, struct syscall_stage *calls, const struct batch *batch,
		int64_t reached, int64_t now);
/* The time at which a row of `found` became a hit. */
int64_t hang_time(const struct batch *found, uint32_t row);
/* Notes that a row of `found` was taken as a hit. */
void hangs_spend(struct hangs *hangs, uint32_t row);
/* Whether a result that ended at `time` has had its hit as a hang. */
bool hangs_cover(const struct hangs *hangs, const struct batch *batch, uint32_t result,
		 int64_t time);
/* What the last batch says of the call behind a row; NULL if it has vanished without a return. */
const struct call_stretch *hangs_stretch(const struct hangs *hangs, const struct batch *batch,
					 uint32_t row);

/*
 * The stage that pairs each system call's entry with its return. Wanting RESULT_SYSCALLS or
 * RESULT_UNFINISHED opens it. Most consumers need only those rows; this is for those that ask which
 * calls are open, or that describe only a few calls.
 */
#pragma once

#include "stages/call_details.h"
#include "stages/pipeline.h"

/* A task is in at most one call. */
struct open_call {
	int64_t time;
	string_id name;
	task_info_id task_info;
	uint32_t generation, entry; /* the stage's own */
	uint16_t cpu;
};

/* After pipeline_start. NULL if the stage is not needed. */
struct syscall_stage *syscall_stage_of(const struct pipeline *pipeline);

/* All that the functions below give is good until the next batch. */

/* Both give NULL for a task that is in no call, or in one whose entry is not known. */
/* The call that the task in this slot is in, after the last batch. */
const struct open_call *syscall_open_in(const struct syscall_stage *pairs, uint32_t slot);
/* The call in which a task left the CPU, for a sched.switch of the last batch. */
const struct open_call *syscall_at_switch(const struct syscall_stage *pairs,
					  const struct batch *batch, uint32_t event);

/* A call, and up to when it is known to have gone on. */
struct call_stretch {
	struct open_call call;
	int64_t until;
	enum call_fate {
		CALL_OPEN,
		CALL_RETURNED,
		CALL_LOST, /* its return may be among lost events */
	} fate;
};

struct call_stretches {
	VECTOR(struct call_stretch) all;
};

/*
 * Lists the calls that returned in the last batch or are open at `now`, if they lasted more than
 * `longer_than_ns`, and all that a loss in that batch has cut off. The batch must be whole.
 */
void syscall_list_long(const struct syscall_stage *pairs, const struct batch *batch, int64_t now,
		       int64_t longer_than_ns, struct call_stretches *list);

/* These need call_details_want before the start. */
/* The arguments, file and peer of a call, as far as its entry tells. */
void syscall_entry_details(struct syscall_stage *pairs, const struct open_call *call,
			   struct call_details *details);
/* Appends a `syscalls` or `unfinished` row, with all its fields, for a call that goes on. */
struct row syscall_add_open(struct syscall_stage *pairs, const struct open_call *call,
			    int64_t duration_ns, type_id type, struct batch *to);
/* Appends a copy of a `syscalls` row of the last batch, with the fields that were not wanted. */
struct row syscall_add_returned(struct syscall_stage *pairs, const struct batch *batch,
				uint32_t result, struct batch *to);

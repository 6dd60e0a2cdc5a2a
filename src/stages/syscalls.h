/*
 * The stage that pairs each system call's entry with its return. Wanting RESULT_SYSCALLS opens it.
 * Most consumers need only those rows; this is for those that ask which calls are open.
 */
#pragma once

#include "stages/pipeline.h"

/* A task is in at most one call. */
struct open_call {
	int64_t time;
	string_id name;
	task_info_id task_info;
	uint32_t generation; /* the stage's own */
	uint16_t cpu;
};

/* After pipeline_start. NULL if the stage is not needed. */
struct syscall_stage *syscall_stage_of(const struct pipeline *pipeline);

/* Both give NULL for a task that is in no call, or in one whose entry is not known. */
/* The call that the task in this slot is in, after the last batch. */
const struct open_call *syscall_open_in(const struct syscall_stage *pairs, uint32_t slot);
/* The call in which a task left the CPU, for a sched.switch of the last batch. */
const struct open_call *syscall_at_switch(const struct syscall_stage *pairs,
					  const struct batch *batch, uint32_t event);

/*
 * The user stacks of the waits that outlast a trace. Such a thread never comes to copy its own, so
 * it is read from outside once the programs are detached. It counts only if the thread has not run
 * since before its last wait.state.
 */
#pragma once

#include <sys/types.h>

#include "event/batch.h"

struct last_stack {
	int32_t tid;
	pid_t local_pid, local_tid;
	uint64_t switches;
	string_id stack;
};

/* A zeroed one is empty. */
struct last_stacks {
	VECTOR(struct last_stack) all;
	int64_t since;
};

/* For each thread of the scope, just before the last survey. The local ids are the recorder's. */
void last_stacks_expect(struct last_stacks *stacks, int32_t tid, pid_t local_pid, pid_t local_tid);
void last_stacks_read(struct last_stacks *stacks, struct trace *trace);
void last_stacks_fill(const struct last_stacks *stacks, struct batch *batch);
void last_stacks_keep(const struct last_stacks *stacks, struct trace *trace);

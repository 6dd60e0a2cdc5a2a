/* The user stacks of threads that are blocked, read without stopping or waking them. */
#pragma once

#include <sys/types.h>

#include "event/trace.h"

struct blocked_stacks *blocked_stacks_open(struct trace *trace, struct error *err);
void blocked_stacks_close(struct blocked_stacks *stacks);
DEFINE_AUTO(blocked_stacks_close, struct blocked_stacks)

/*
 * A value for a FIELD_STACK, or STRING_EMPTY if the thread runs or cannot be read. The ids are as
 * this process sees them. Ask for the threads of one process in a row.
 */
string_id blocked_stack(struct blocked_stacks *stacks, pid_t pid, pid_t tid);

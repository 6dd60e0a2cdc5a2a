/* What /proc says about a running process. Each gives STRING_EMPTY if it cannot be known. */
#pragma once

#include <sys/types.h>

#include "event/trace.h"

/* `pid` is as this process sees it. */
string_id process_program(struct trace *trace, pid_t pid);
/* Its group in the unified hierarchy. */
string_id process_cgroup(struct trace *trace, pid_t pid);
/* A thread's ids in its own pid namespace; 0 if that is ours. */
void process_inner_ids(pid_t tid, int32_t *inner_pid, int32_t *inner_tid);
/* How often a thread has left a CPU; 0 if it is gone. */
uint64_t process_switch_count(pid_t tid);
/* When it began, in nanoseconds since 1970; 0 if it is gone. */
int64_t process_start_time(pid_t pid);

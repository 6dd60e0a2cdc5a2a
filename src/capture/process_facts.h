/* What /proc says about a running process. Each gives STRING_EMPTY if it cannot be known. */
#pragma once

#include <sys/types.h>

#include "event/trace.h"

/* `pid` is as this process sees it. */
string_id process_program(struct trace *trace, pid_t pid);
/* Its group in the unified hierarchy. */
string_id process_cgroup(struct trace *trace, pid_t pid);

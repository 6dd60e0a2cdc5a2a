/* The descendants of some processes, as a trace's snapshots, forks and execs tell them. */
#pragma once

#include "event/batch.h"
#include "select/ranges.h"

/* Borrows the pids. */
struct family *family_create(const struct ranges *ancestors);
void family_destroy(struct family *family);

/* Subscribes to the process events, from the trace's start. */
void family_want(struct trace *trace);
/* Takes each process event in order. Returns whether earlier answers may no longer hold. */
bool family_follow(struct family *family, const struct batch *batch, uint32_t event);
/* Whether a task descends from one of them. A task that does stays so when its pid is reused. */
bool family_has(struct family *family, const struct task_info *task_info);
/* How many such tasks have been asked about. */
size_t family_size(const struct family *family);

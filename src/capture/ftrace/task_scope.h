/* The threads that an instance traces, found in /proc and given to the kernel's pid filters. */
#pragma once

#include <sys/types.h>

#include "capture/ftrace/instance.h"

struct scoped_thread {
	pid_t tid, pid, ppid; /* as this process sees them */
	pid_t kernel_tid;     /* in the initial pid namespace; 0 if the thread has gone */
	char comm[16];
};

struct task_scope {
	VECTOR(struct scoped_thread) threads;
};

void task_scope_free(struct task_scope *scope);
/* Adds the threads of a process, given by any of them. Fails if there is no such process. */
int task_scope_add(struct task_scope *scope, pid_t pid, struct error *err);
/* Adds the descendants of the processes that it has. */
void task_scope_add_descendants(struct task_scope *scope);
void task_scope_add_all(struct task_scope *scope);

/*
 * Fills in `kernel_tid`. In a container it traces a few calls of its own to learn them, so the
 * instance must be off and hold nothing of value.
 */
int task_scope_translate(struct task_scope *scope, const struct instance *instance,
			 struct error *err);
bool pids_need_translation(void);

enum scope_rule {
	SCOPE_THESE,        /* an empty scope lifts the filters */
	SCOPE_AND_CHILDREN, /* also all threads and processes that they start */
	SCOPE_NO_FUNCTIONS, /* everyone is traced, but the function tracer skips these */
};

int task_scope_apply(const struct task_scope *scope, const struct instance *instance,
		     enum scope_rule rule, struct error *err);
/* Whether a thread that the instance follows has yet to exit. */
bool task_scope_lives(const struct instance *instance);

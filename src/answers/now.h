/* What each thread of some processes is in at this moment, whom it waits for, and deadlocks. */
#pragma once

#include "capture/blocked_stacks.h"
#include "capture/cgroups/containers.h"
#include "capture/inspect/holders.h"
#include "stages/waits/classify.h"

struct thread_now {
	struct thread_status status;
	string_id cgroup, container;
	bool chosen; /* else it is here only because a chosen thread waits for it */
	bool secret; /* this user may not see its call */
	string_id syscall, args, object, stack, user_stack;
	enum wait_kind wait;
	struct awaited awaited;
	struct thread_now *next; /* the awaited thread, if it is there */
	bool deadlocked;         /* on a cycle of waits that nothing can end */
	unsigned walk;           /* for the search of cycles */
};

/* Set `trace` in the first two members, and zero the rest. */
struct moment {
	struct inspector inspector;
	struct containers containers;
	struct blocked_stacks *user_stacks;  /* NULL to do without them */
	VECTOR(struct thread_now *) threads; /* the chosen ones first */
	struct map by_tid;
	bool stacks_refused; /* this user may not read kernel stacks */
};

/* Looks at every thread of these processes, and at those that they wait for. */
void moment_take(struct moment *moment, const struct pids *pids);
void moment_free(struct moment *moment);

/* "running", "blocked", "stopped" or "exited". */
const char *thread_state_name(const struct thread_now *thread);

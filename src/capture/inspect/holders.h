/* Finds the thread or the process that a sleeping thread cannot go on without. */
#pragma once

#include "capture/inspect/process.h"

enum awaited_kind {
	AWAITS_NOBODY, /* or somebody who cannot be found */
	AWAITS_MUTEX,
	AWAITS_RWLOCK,
	AWAITS_FILE_LOCK, /* which a whole process holds */
	AWAITS_THREAD,    /* to end */
	AWAITS_CHILD,
};

struct awaited {
	enum awaited_kind kind;
	pid_t tid; /* 0 if a lock's holder is not known */
	bool gone; /* the lock names a thread that is not in the process */
	bool times_out;
};

static inline bool awaits_lock(enum awaited_kind kind)
{
	return kind >= AWAITS_MUTEX && kind <= AWAITS_FILE_LOCK;
}

/* The threads of a process, by the ids that it knows them by: those are what its locks hold. */
struct inner_ids {
	struct map tids;
	bool same; /* it is in this process's pid namespace */
};

/* futex_holders.c */
struct awaited inspect_futex(struct inspector *inspector, pid_t tid, const struct thread_call *call,
			     const struct inner_ids *ids);
/* file_locks.c: for a thread in flock, or in fcntl with F_SETLKW or F_OFD_SETLKW. */
struct awaited inspect_file_lock(struct inspector *inspector, const struct thread_status *waiter,
				 const struct thread_call *call);

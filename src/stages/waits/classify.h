/* Tells what a sleeping thread waits for, from its kernel stack or, failing that, its call. */
#pragma once

#include "base/language.h"

enum wait_kind {
	WAIT_NONE, /* the thread runs */
	WAIT_OTHER,
	WAIT_FUTEX,
	WAIT_FILE_LOCK,
	WAIT_PIPE,
	WAIT_SOCKET,
	WAIT_POLL,
	WAIT_CHILD,
	WAIT_JOURNAL,
	WAIT_KERNEL_LOCK,
	WAIT_PAGE,
	WAIT_WORK,
	WAIT_STOPPED,
	WAIT_SLEEP,
	WAIT_DISK,
	WAIT_CPU,
	WAIT_KINDS,
};

/* The public names. WAIT_NONE has NULL. */
extern const char *const wait_kind_names[WAIT_KINDS];

/* What a stack or a call tells beyond the kind. Files store these numbers. */
enum wait_trait {
	WAIT_IDLE = 1,          /* the usual way to wait for something to do */
	WAIT_FOR_MEMORY = 2,    /* in reclaim, compaction or swap, or held by memory.high */
	WAIT_DIRTY_LIMIT = 4,   /* throttled for dirtying pages */
	WAIT_BY_SIGNAL = 8,     /* a signal ended it */
	WAIT_IN_FAULT = 16,     /* in a page fault */
	WAIT_MEMORY_LIMIT = 32, /* for memory, and because of a cgroup's limit */
	WAIT_BY_EXIT = 64,      /* the end of its waker ended it */
};

struct wait_class {
	enum wait_kind kind;
	unsigned traits;
};

/* Adds a frame of the sleeper's stack to a zeroed class. The innermost must come first. */
void classify_sleeper_frame(struct wait_class *class, const char *function);
/* Adds what only the function that went to sleep can tell, after all of the sleeper's frames. */
void classify_innermost_frame(struct wait_class *class, const char *function);
/* Adds a frame of the waker's stack, after all of the sleeper's. */
void classify_waker_frame(struct wait_class *class, const char *function);
/* What the name of the call alone says. The kind is WAIT_NONE if that is nothing. */
struct wait_class classify_call(const char *syscall);
/* Whether a call's job is to wait, so that a long one need not be a slow one. */
bool call_mostly_waits(const char *syscall);
/* Whether a call only looks, takes or waits, so that no other task can tell that it was made. */
bool call_is_quiet(const char *syscall);
/* Whether a futex operation waits for a lock, and not for a condition or a thread's end. */
bool futex_op_is_lock(uint64_t op);

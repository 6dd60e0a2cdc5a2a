/*
 * The types that every trace starts with, and the indexes of their fields. Files name types and
 * fields in words, so these numbers may change freely.
 */
#pragma once

#include "event/builtin_block.h"
#include "event/builtin_func.h"
#include "event/builtin_ios.h"

enum builtin_type {
	EVENT_SYSCALL_ENTRY,
	EVENT_SYSCALL_RETURN,
	EVENT_PROCESS_SNAPSHOT,
	EVENT_PROCESS_FORK,
	EVENT_PROCESS_EXEC,
	EVENT_PROCESS_RENAME,
	EVENT_PROCESS_EXIT,
	EVENT_SCHED_SWITCH,
	EVENT_SCHED_WAKEUP,
	EVENT_FILE_OPEN,
	EVENT_FILE_READ,
	EVENT_FILE_WRITE,
	EVENT_FILE_SYNC,
	EVENT_BLOCK_QUEUE,
	EVENT_BLOCK_GETRQ,
	EVENT_BLOCK_INSERT,
	EVENT_BLOCK_ISSUE,
	EVENT_BLOCK_COMPLETE,
	EVENT_BLOCK_BACKMERGE,
	EVENT_BLOCK_FRONTMERGE,
	EVENT_BLOCK_SPLIT,
	EVENT_BLOCK_REMAP,
	EVENT_BLOCK_REQUEUE,
	EVENT_BLOCK_PLUG,
	EVENT_BLOCK_UNPLUG,
	EVENT_BLOCK_EXTENT,
	EVENT_PAGE_FAULT,
	EVENT_NET_RECEIVE,
	EVENT_NET_TRANSMIT,
	EVENT_SIGNAL_SEND,
	EVENT_SIGNAL_DELIVER,
	EVENT_IRQ_ENTRY,
	EVENT_IRQ_RETURN,
	EVENT_FUNC_ENTRY,
	EVENT_FUNC_RETURN,
	EVENT_TRACE_LOST,
	/* What the stages of stages/ derive. */
	RESULT_SYSCALLS,
	RESULT_CALLS,
	RESULT_IOS,
	RESULT_REQUESTS,
	BUILTIN_TYPES,
};

#define SYSCALL_ARGS 6

/* An unknown call's name is its number. `entry_time` on returns is filled in by the pairing. */
enum {
	SYSCALL_NAME,
	SYSCALL_ARG0
};
enum {
	SYSCALL_RET = 1,
	SYSCALL_ENTRY_TIME
};

/* A snapshot is stamped with the task that it describes. */
enum {
	SNAPSHOT_PPID,
	SNAPSHOT_PATH,
	SNAPSHOT_CGROUP,
	SNAPSHOT_NS_PID
};
/* Stamped with the parent. `child` is a tid; `child_task` its number in the trace. */
enum {
	FORK_CHILD,
	FORK_CHILD_PID,
	FORK_CHILD_TASK,
	FORK_THREAD,
	FORK_NS_PID
};
enum {
	EXEC_PATH,
	EXEC_PPID,
	EXEC_CGROUP,
	EXEC_NS_PID,
	EXEC_OLD_TID
};
/* Stamped with the task that renames, which need not be the target. */
enum {
	RENAME_TARGET_TID,
	RENAME_OLD_COMM,
	RENAME_NEW_COMM
};
/* `code` is absent for a task that a signal ended, and `signal` otherwise. */
enum {
	EXIT_CODE,
	EXIT_SIGNAL
};

/* Stamped with the task that leaves. `prev_state` is the kernel's letter: R, S, D and so on. */
enum {
	SWITCH_PREV_TID,
	SWITCH_PREV_STATE,
	SWITCH_NEXT_TID,
	SWITCH_NEXT_COMM
};
enum {
	WAKEUP_TARGET_TID,
	WAKEUP_TARGET_CPU,
	WAKEUP_TARGET_COMM
};

/* Shared by the four file events. */
enum {
	FILE_PATH,
	FILE_INODE,
	FILE_OFFSET,
	FILE_COUNT,
	FILE_RET,
	FILE_DURATION,
	FILE_FD,
	FILE_FLAGS
};

enum {
	FAULT_ADDRESS,
	FAULT_WRITE
};
enum {
	NET_INTERFACE,
	NET_BYTES,
	NET_PROTOCOL
};
enum {
	SIGNAL_NUMBER,
	SIGNAL_TARGET_TID
};
enum {
	IRQ_NUMBER,
	IRQ_NAME,
	IRQ_SOFT
};

/*
 * Stamped at the end of a gap that began at `since`. `source` names what lost the events: "bpf",
 * "ftrace", "blktrace", "file" for a damaged stretch.
 */
enum {
	LOST_SOURCE,
	LOST_SINCE,
	LOST_COUNT
};

enum {
	SYSCALLS_NAME,
	SYSCALLS_DURATION,
	SYSCALLS_RET
};
enum {
	CALLS_FUNCTION,
	CALLS_DURATION,
	CALLS_RET,
	CALLS_OWN,
	CALLS_DEPTH,
	CALLS_CALLER
};

static inline bool type_is_block(type_id type)
{
	return type >= EVENT_BLOCK_QUEUE && type <= EVENT_BLOCK_EXTENT;
}

static inline bool type_is_process(type_id type)
{
	return type >= EVENT_PROCESS_SNAPSHOT && type <= EVENT_PROCESS_EXIT;
}

struct trace;

/* Called by trace_create. */
void builtin_define_all(struct trace *trace);

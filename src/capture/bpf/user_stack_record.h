/*
 * The records behind user stacks.
 *
 * An event that is to have one is preceded, in the same ring and under the same tid, by a
 * RECORD_USER_STACK and then a RECORD_STACK_PAGE for each page that there was room for. The first
 * is never missing, so the recorder cannot take an earlier event's stack for this one's.
 *
 * A process may be gone by the time that its records are read, and /proc with it. So each mapping
 * of code is told as it is made.
 */
#pragma once

#include "arch/registers.h"
#include "capture/bpf/record.h"

#define STACK_PAGE_BYTES 4096
#define USER_STACK_BYTES_MAX (64 << 10)

struct user_process {
	__u64 code_start, code_end, stack_start; /* as /proc/PID/stat has them */
	__u64 start_ns;
	__u32 pid, inner_pid;
	__u32 local_pid, local_ppid; /* as the recorder sees them; or 0 */
};

/* RECORD_USER_STACK; `detail` counts the mappings dropped so far. A bare header means no stack. */
struct user_stack_record {
	struct record header;
	struct user_process process;
	__u64 registers[SAVED_REGISTERS];
};

/* Mostly a part of a large buffer on the stack that was never touched. */
#define STACK_PAGE_ABSENT 0x80000000U

/* RECORD_STACK_PAGE; `detail` is the count of bytes, which follow those before without a gap. */
struct stack_page_record {
	struct record header;
	__u64 address;
	char bytes[];
};

/* The `detail` of a RECORD_WAIT_STACK, which is a bare header. See wait_stacks.h. */
enum wait_stack_step {
	WAIT_STACK_EXPECTED, /* comes before the thread's RECORD_SLEEPER */
	WAIT_STACK_SENT,     /* comes after its stack */
};

enum mapping_change {
	MAPS_FILE,
	MAPS_NO_FILE,
	MAPS_VDSO,
	MAPS_UNKNOWN, /* the range has changed, and only /proc can say to what */
	MAPS_CHILD,   /* the process has forked; `start` is the child's pid */
};

/* RECORD_USER_MAPPING; `detail` is an enum mapping_change. */
struct mapping_record {
	struct record header;
	struct user_process process;
	__u64 start, end, offset;
	__u64 path_key, inode, size;
	__s64 modified_ns;
};

/*
 * The rings and the records in them: what the BPF programs write and the recorder reads.
 *
 * Each CPU has one ring in a mapped array. A writer claims space by advancing `head` with a
 * compare-and-swap, fills its record, and stores the record's seal last. That makes a ring safe
 * against interrupts, preemption and even other CPUs, without the lock, the interrupt masking and
 * the two helper calls of BPF's own ring buffer. The clock is read between loading `head` and
 * swapping it, so a writer that is overtaken tries again with a new time, and a ring is always in
 * time order.
 *
 * A record never wraps. It runs on into the slack behind the ring, and the bytes that it would
 * have used at the ring's start are skipped.
 */
#pragma once

#include <linux/types.h>

#define CACHE_LINE 64
#define RECORD_MAX 8192
#define RECORD_ALIGN(size) (((size) + 7) & ~7U)
#define PATH_BYTES 4096
#define COMM_BYTES 16
#define STACK_FRAMES 64
#define STACK_BYTES (STACK_FRAMES * 8)
#define PATH_SLOTS 1024
#define RING_PARTS 8              /* the recorder is woken each time that one more is filled */
#define DOORBELL_BYTES (64 << 10) /* the largest page */

/* Positions count bytes since the start and never wrap. The ring's bytes follow this header. */
struct ring_header {
	__u64 head;
	__u64 losses_seen; /* the loss count that this ring's latest RECORD_LOST gave */
	__u8 writer_pad[CACHE_LINE - 16];
	__u64 tail; /* the only word that the recorder writes */
	__u8 reader_pad[CACHE_LINE - 8];
	__u64 paths_sent[PATH_SLOTS]; /* keys of the paths that this ring has carried lately */
};

enum record_kind {
	RECORD_CALL_ENTRY,
	RECORD_CALL_RETURN,
	RECORD_FILE_ENTRY,
	RECORD_FILE_RETURN,
	RECORD_OPEN_FAILED,
	RECORD_PATH,
	RECORD_LOST,
	RECORD_TASK,
	RECORD_FORK,
	RECORD_EXEC,
	RECORD_RENAME,
	RECORD_EXIT,
	RECORD_EVENT,
	RECORD_ARGUMENT, /* see argument_record.h */
	/* See sched_record.h. */
	RECORD_SWITCH,
	RECORD_WAKING,
	RECORD_WAKEUP,
	RECORD_SLEEPER,
	/* See counter_record.h. */
	RECORD_COUNTER,
	RECORD_CALL_BEGAN,
	/* See user_stack_record.h. */
	RECORD_USER_STACK,
	RECORD_STACK_PAGE,
	RECORD_USER_MAPPING,
	RECORD_WAIT_STACK,
	/* See disk_record.h. */
	RECORD_DIRTY,
	RECORD_DEVICE_DIRTY,
	RECORD_TRUNCATE,
	RECORD_FILE_PATH,
	RECORD_RUN,
	RECORD_QUEUE,
	RECORD_REMAP,
	RECORD_SPLIT,
	RECORD_GETRQ,
	RECORD_BACKMERGE,
	RECORD_FRONTMERGE,
	RECORD_BIO_COMPLETE,
	RECORD_ABSORB,
	RECORD_INSERT,
	RECORD_ISSUE,
	RECORD_REQUEUE,
	RECORD_COMPLETE,
	RECORD_REQUEST_REMAP,
	RECORD_PLUG,
	RECORD_UNPLUG,
	RECORD_KINDS,
};

enum record_flag {
	RECORD_COMPAT = 1,  /* a system call of the 32-bit interface */
	RECORD_STACK = 2,   /* the last STACK_BYTES are a kernel backtrace, filled up with zeroes */
	RECORD_FOREIGN = 4, /* the running task is outside the scope */
	RECORD_NO_TASK = 8, /* nothing may be said about the running task */
};

#define TID_BITS 22 /* the kernel's PID_MAX_LIMIT */
#define TID_LIMIT (1U << TID_BITS)
#define KIND_BITS 6

struct record {
	__u32 seal; /* record_seal() of the position, once the record is whole */
	__u16 size;
	__u16 cpu;
	__u64 time_ns;
	__u32 label;  /* see record_label() */
	__u32 detail; /* a small first field, which each kind names below */
};

static inline __u32 record_label(__u32 tid, __u32 kind, __u32 flags)
{
	return tid | kind << TID_BITS | flags << (TID_BITS + KIND_BITS);
}

static inline __u32 label_tid(__u32 label)
{
	return label & (TID_LIMIT - 1);
}

static inline __u32 label_kind(__u32 label)
{
	return label >> TID_BITS & ((1U << KIND_BITS) - 1);
}

static inline __u32 label_flags(__u32 label)
{
	return label >> (TID_BITS + KIND_BITS);
}

/*
 * The ring is never cleared, and an earlier lap may have left bytes that a traced program chose.
 * The secret keeps those from passing for a seal.
 */
static inline __u32 record_seal(__u64 position, __u32 secret)
{
	return (__u32)(position >> 3) ^ secret;
}

static inline __u32 path_slot(__u64 key)
{
	return (key >> 32) % PATH_SLOTS;
}

/* RECORD_CALL_ENTRY. In every record of a system call, `detail` is the call's number. */
struct entry_record {
	struct record header;
	__u64 args[];
};

/* RECORD_CALL_RETURN */
struct return_record {
	struct record header;
	__s64 ret;
};

enum file_flag {
	FILE_SEEKABLE = 1, /* `offset` means something */
	FILE_APPENDS = 2,  /* `offset` is the file's size, which another writer may yet change */
	FILE_CACHED = 4,   /* the call goes through the page cache of a disk */
	FILE_COUNTED = 8,  /* `count` is known */
	FILE_DURABLE = 16, /* each write waits for the disk */
};

/* The file behind a descriptor, and the part of it that a call asks for. */
struct file_use {
	__u64 path_key; /* of a RECORD_PATH earlier in this ring */
	__u64 file_id;  /* names the inode that holds the data; 0 if it is on no disk */
	__u64 inode;
	__s64 offset;
	__u64 count;
	__u32 device;
	__u32 flags;
	__s32 descriptor;
	__u32 open_flags;
};

/* RECORD_FILE_ENTRY: the entry of a call that reads, writes or syncs a file. */
struct file_entry_record {
	struct record header;
	struct file_use file;
	__u64 args[];
};

/*
 * RECORD_FILE_RETURN: a return that knows more than its entry did. That is an open, an append, or
 * a call whose entry the recorder has not seen.
 */
struct file_return_record {
	struct record header;
	__s64 ret;
	struct file_use file;
};

/* A name as a program gave it to the kernel. */
struct given_name {
	__u64 base_key; /* the path that a relative name starts from; 0 if unknown or not needed */
	char text[];    /* ends with a NUL */
};

/* RECORD_OPEN_FAILED; a struct given_name follows. */
struct open_failed_record {
	struct record header;
	__s64 ret;
	__u64 open_flags;
};

enum path_flag {
	PATH_CUT = 1,  /* the walk did not reach the root */
	PATH_BARE = 2, /* only an inode's name */
};

/* RECORD_PATH; `detail` is the count of bytes in `names`. */
struct path_record {
	struct record header;
	__u64 key;
	__u64 flags;
	char names[]; /* the leaf first, each followed by a NUL */
};

#define SEVERAL_CPUS 0xffffffffU

/* The drops so far, on all CPUs, and where those began that no record has told of yet. */
struct losses {
	__u64 events;
	__u64 since_ns;
	__u32 cpu;
	__u32 disk_records; /* those about pages and I/O */
};

/* RECORD_LOST: stands before the first record of each ring after a drop on any. */
struct lost_record {
	struct record header;
	struct losses losses;
};

enum task_flag {
	TASK_INFO_IN_SCOPE = 1,
	TASK_INFO_EXITING = 2,
	TASK_INFO_KERNEL = 4,
	TASK_INFO_ARMED = 8, /* comes into scope when it calls exec */
};

/* Who a thread is. Ids are those of the initial pid namespace, but for `ns_*`. */
struct thread_facts {
	__u64 address; /* with `start_ns`, tells a thread from any other that had its tid */
	__u64 start_ns;
	__u64 cgroup_key; /* of a path, which was sent before */
	__u32 tid;
	__u32 pid;
	__u32 ppid;
	__u32 ns_pid;
	__u32 ns_tid;
	__u32 ns_depth; /* of its pid namespace; 0 for the initial one */
	char comm[COMM_BYTES];
	__u32 flags;
	__u32 local_pid; /* as the recorder sees it; only from the task iterator */
};

/*
 * RECORD_TASK (introduces a thread), RECORD_FORK (the child), RECORD_RENAME (the renamed thread),
 * RECORD_EXIT (`detail` is the wait status) and RECORD_EXEC (`detail` is the tid before, and a
 * struct given_name follows).
 */
struct task_record {
	struct record header;
	struct thread_facts task;
};

#define TASK_MOVED 1 /* the `detail` of a RECORD_TASK that only tells of a new cgroup */

#define EVENT_TYPE_BITS 8

/*
 * RECORD_EVENT: any event whose fields the program fills in itself. `detail` is the event's type,
 * and above it a bit for each of up to 24 fields that has a value. The value of a text is its
 * place in the record, after the values.
 */
struct event_record {
	struct record header;
	__u64 values[];
};

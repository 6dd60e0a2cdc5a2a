/* The records about scheduling and waiting. record.h explains the ring. */
#pragma once

#include "capture/bpf/record.h"
#include "event/wake_context.h"

/* Only a sleep of this length is worth its stacks. */
#define LONG_SLEEP_NS 500000
#define NO_CALL (-1)
#define INTERRUPT_NAME_BYTES 24

/* What the programs look at when a thread sleeps in a system call. */
enum sleep_object {
	SLEEPS_ON_NOTHING,
	SLEEPS_ON_DESCRIPTOR, /* the first argument */
	SLEEPS_ON_FUTEX,
	SLEEPS_ON_POLL, /* a list of descriptors, and its length */
};

enum blocked_on {
	BLOCKED_ON_UNKNOWN,
	BLOCKED_ON_IO,
	BLOCKED_ON_PIPE,
	BLOCKED_ON_SOCKET,
	BLOCKED_ON_LOCK, /* a futex that serves as one */
	BLOCKED_ON_KINDS,
};

/* What can be told of a sleeping thread with a few loads. */
struct blocking {
	__u64 address; /* of a futex */
	__s32 call;    /* or NO_CALL */
	__u16 compat;
	__u16 on; /* an enum blocked_on */
};

#define SWITCH_PREEMPTED 0x80000000U

/* RECORD_SWITCH; `detail` is the kernel's state bits of the task that leaves. */
struct switch_record {
	struct record header;
	__u32 prev_tid;
	__u32 next_tid;
	char next_comm[COMM_BYTES];
	__s32 prev_prio, next_prio;
	struct blocking blocking; /* only with the wait events */
};

/* Who or what asked for a wake-up. */
struct waker {
	__u32 context; /* an enum wake_context */
	__u32 id;      /* a tid or a disk's number; 0 if there is none to give */
};

/* RECORD_WAKING, in the waker's context; `detail` is the target's tid. */
struct waking_record {
	struct record header;
	struct waker waker;
	/* If the waker is a worker, who queued its work and when; else zeroes. */
	struct waker queuer;
	__u64 queued_ns;
};

/* RECORD_WAKEUP, which may come from any task and CPU; `detail` is the target's CPU. */
struct wakeup_record {
	struct record header;
	__u32 target_tid;
	__u32 first;
	char target_comm[COMM_BYTES];
};

struct inet_peer {
	__u8 address[16];
	__u16 version; /* of IP; 0 for none */
	__be16 port;
};

/* All of a RECORD_SLEEPER but its header and its frames. */
struct sleep_facts {
	struct blocking blocking;
	__u64 path_key;
	__u64 work_function; /* the waker's */
	struct inet_peer peer;
	__u16 frame_count, waker_frame_count;
	__u32 cpu;
	__u16 on_cpu, in_scope;
	char interrupt[INTERRUPT_NAME_BYTES]; /* the one that wakes it */
};

/* RECORD_SLEEPER, with the tid of the thread that it describes; `detail` is its state bits. */
struct sleeper_record {
	struct record header;
	struct sleep_facts facts;
	__u64 frames[]; /* its own, then its waker's */
};

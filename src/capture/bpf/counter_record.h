/*
 * The counters of the system calls that a filter leaves out, which the recorder reads in place.
 *
 * A counter is for one call of one thread between two execs, so only that thread writes to it, and
 * its numbers only grow. The thread takes a free one by swapping its key in, and announces it with
 * a RECORD_COUNTER. The recorder clears it after the record of the thread's exec or exit.
 */
#pragma once

#include "capture/bpf/record.h"

#define CALL_COUNTERS 32768

/* What the programs do with a call of some number. With none of these, they send it. */
enum call_handling {
	HANDLE_COUNT = 1,
	HANDLE_TIME = 2, /* time it too, and send it after all if it was slow or failed */
	HANDLE_FILE = 4, /* send it if the recorder needs it to tell who owns a page */
};

struct call_counter {
	__u64 key; /* 0 if it is free */
	__u64 calls, errors;
	__u64 total_ns, max_ns;
	__u64 entry_ns; /* of the call that is open and was not sent, or 0; 1 if it is not timed */
	__u64 entry_cpu;
	__u64 unused;
	__u64 args[6];
} __attribute__((aligned(CACHE_LINE)));

/*
 * RECORD_COUNTER: `value` is the index of the counter that the thread has taken.
 * RECORD_CALL_BEGAN: the thread's next entry is sent at the call's return. `value` is when it was.
 * In both, `detail` is the call's number.
 */
struct counter_record {
	struct record header;
	__u64 value;
	__u64 entry_cpu;
};

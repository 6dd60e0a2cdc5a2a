/*
 * The calls that threads were in when the capture attached to them. A hung thread makes no events,
 * so each gets a syscall.entry, marked `began_earlier`, from what /proc says of it.
 */
#pragma once

#include "capture/plan.h"
#include "event/tasks.h"

/* A thread of the scope: `tid` as the engine knows it, and `local_tid` as /proc does. */
struct found_thread {
	int32_t tid;
	pid_t local_tid;
};

/* A zeroed one is empty. */
struct open_calls {
	VECTOR(struct found_thread) threads; /* the first engine adds them as it starts */
	struct batch *entries;               /* until they are delivered */
	VECTOR(int32_t) tids;                /* of the entries */
	struct map moved;                    /* the tids that have had a call event of their own */
	int64_t read_at;
};

/* Call it once the engines capture. */
void open_calls_read(struct open_calls *calls, const struct capture_plan *plan);
/*
 * Takes each batch, which is in time order up to `limit`. It adds the entries to the one that
 * passes the time of the reading, for the threads that have made no call or return until then.
 */
void open_calls_deliver(struct open_calls *calls, struct tasks *tasks, struct batch *batch,
			int64_t limit);
void open_calls_keep(const struct open_calls *calls);
void open_calls_free(struct open_calls *calls);

/* The state of the stage that spans.h describes, for its own files. */
#pragma once

#include "stages/syscalls.h"
#include "stages/waits/sleeps.h"
#include "stages/waits/stored_spans.h"

struct wait_stage {
	struct stage stage;
	struct sched_threads threads;
	struct stored_spans stored;
	struct class_cache classes;
	struct quiet_calls quiet_calls;
	const struct syscall_stage *calls; /* for a trace whose switches do not name the call */
	bool settled, has_switches, describes_sleeps, finds_repeats;
	bool reads_stored; /* the file has spans, and no switches */
	uint64_t round;

	/* The event at hand. */
	struct batch *batch;
	uint32_t event;
	int64_t time;
};

/* Moves the threads on by the batch's switches, wake-ups and the other events that tell of them. */
void sched_events_read(struct wait_stage *waits, struct batch *batch);

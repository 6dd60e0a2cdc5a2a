/*
 * Each thread's waits, on a track below its own. An arrow leads from a wait to the moment on the
 * waker's track at which that ended it, so following the arrows walks down the chains of `why`.
 */
#pragma once

#include "export/perfetto/threads.h"

/* Set the first two, and zero the rest. */
struct wait_tracks {
	struct packets *packets;
	struct threads *threads;
	struct map by_task;
};

/* Takes a result of `waits`. */
void wait_tracks_add(struct wait_tracks *waits, const struct batch *batch, uint32_t result);
void wait_tracks_free(struct wait_tracks *waits);

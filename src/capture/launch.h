/* The traced command: forked early, held until the engines are ready, and then let go. */
#pragma once

#include "capture/capture.h"

struct launch {
	const char *name;
	pid_t pid;  /* 0 before the fork and after it has been waited for */
	int gate;   /* the socket that lets it go and brings back exec's failure; or -1 */
	int status; /* as a shell gives it, or -1 */
};

#define LAUNCH_NONE ((struct launch){ .gate = -1, .status = -1 })

/* Finds the program and forks. A command that cannot be run leaves 126 or 127 in `status`. */
int launch_prepare(struct launch *launch, const struct capture_request *request, struct error *err);
/* Lets it exec, and waits to hear that it did. */
int launch_release(struct launch *launch, struct error *err);
/* Whether it has ended, which sets `status`. */
bool launch_ended(struct launch *launch);
/* Ends it if it still runs: with SIGTERM, and after a while with SIGKILL. */
void launch_end(struct launch *launch);

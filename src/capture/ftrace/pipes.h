/* Takes an instance's pages out of the kernel as they fill, one stream for each CPU. */
#pragma once

#include "capture/ftrace/instance.h"
#include "ftrace/merge.h"

/* The instance outlives the pipes, and the pipes outlive the merge's last read. */
struct pipes *pipes_open(const struct instance *instance, struct ftrace_merge *merge,
			 struct error *err);
void pipes_close(struct pipes *pipes);
DEFINE_AUTO(pipes_close, struct pipes)

/* Gives a cgroup the readable name of what it holds, while that can still be looked up. */
#pragma once

#include "event/trace.h"

/* Set `trace`, and zero the rest. */
struct containers {
	struct trace *trace;
	struct map names; /* by the string_id of a path, or of a container's id */
};

void containers_free(struct containers *containers);
/* Empties the cache, before a sweep. */
void containers_forget(struct containers *containers);

/*
 * The innermost container or pod on the path, or else its innermost systemd unit; STRING_EMPTY if
 * there is none. A container that no runtime knows goes by the first 12 digits of its id.
 */
string_id container_in(struct containers *containers, string_id cgroup);

/* Which of the kernel's tracepoints the built-in events are made from. */
#pragma once

#include "event/type.h"

struct ftrace_origin {
	type_id type;
	const char *system, *name;
	bool optional; /* not in every kernel, or it only adds detail */
};

/*
 * All tracepoints to enable for a type; one may serve several types. A built-in event that is not
 * listed cannot be had from tracepoints: file.*, block.extent and process.snapshot.
 */
const struct ftrace_origin *ftrace_origins(size_t *count);

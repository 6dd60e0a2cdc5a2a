/* A kernel_stack record as the value of a FIELD_STACK. */
#pragma once

#include "ftrace/handler.h"

struct stack_layout {
	const struct ftrace_field *size, *frames;
};

struct stack_layout stack_layout_of(const struct ftrace_format *format);

string_id stack_whole(const struct ftrace_context *context, const struct stack_layout *layout,
		      const struct ftrace_record *record);
/* Whether a function at the top of a stack is part of the tracing, and not of what is traced. */
bool stack_frame_is_tracers(const char *function);
/* Without the tracer's own frames at its top. `verdicts` is a cache that the caller keeps. */
string_id stack_of_event(const struct ftrace_context *context, const struct stack_layout *layout,
			 const struct ftrace_record *record, struct map *verdicts);

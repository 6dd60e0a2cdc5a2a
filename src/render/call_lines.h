/* System calls as strace prints them, one a line, with the exits and signals between them. */
#pragma once

#include "render/event_lines.h"

/* Both are borrowed. */
struct call_lines *call_lines_create(const struct style *style, struct event_lines *events);
void call_lines_destroy(struct call_lines *lines);
DEFINE_AUTO(call_lines_destroy, struct call_lines)

/* A row of `syscalls` or `unfinished`, or an event. Most events give no line. */
void call_lines_add(struct call_lines *lines, struct buffer *out, const struct batch *batch,
		    uint32_t index);

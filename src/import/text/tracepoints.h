/* Reads a tracepoint's fields back from its text, and finds the format of their record. */
#pragma once

#include "import/text/records.h"

/* `arch` may be NULL. The records outlive it. */
struct text_tracepoints *text_tracepoints_create(struct text_records *records,
						 const struct arch *arch);
void text_tracepoints_destroy(struct text_tracepoints *tracepoints);

/* These return the format, or 0 if the text cannot be read. */
/* `system` is empty where the text does not name it, as only perf's does. */
uint32_t text_tracepoint_parse(struct text_tracepoints *tracepoints, struct cursor system,
			       struct cursor name, struct cursor text, struct text_values *values);
/* The kernel's own form of a system call: "(fd: 3, buf: 7ffd)" or " -> 0x3" after "sys_read". */
uint32_t text_syscall_parse(struct text_tracepoints *tracepoints, struct cursor call,
			    struct cursor text, struct text_values *values);
/* A message, as ftrace:print. `writer` may be empty. */
uint32_t text_message_parse(struct text_tracepoints *tracepoints, struct cursor writer,
			    struct cursor text, struct text_values *values);

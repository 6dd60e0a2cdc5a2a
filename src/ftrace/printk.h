/* The kernel's printf formats: in trace_printk's records, and in an event's `print fmt`. */
#pragma once

#include "ftrace/handler.h"

/* Appends the message of a bprint record, whose arguments are packed in `arguments`. */
void printk_render(const struct ftrace_context *context, const char *format,
		   struct cursor arguments, struct buffer *out);

enum printk_look {
	LOOK_PLAIN,
	LOOK_HEX,
	LOOK_SYMBOL
};

/* Sets `looks[i]` for each field i that the kernel prints as it is, in hex or as a symbol. */
void printk_find_looks(const struct ftrace_format *format, enum printk_look *looks);

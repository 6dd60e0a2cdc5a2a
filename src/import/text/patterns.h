/*
 * How the tracepoints behind the built-in events are printed, in the kernel's versions and by the
 * plugins of trace-cmd and perf. In a pattern, a blank stands for any number of them, and:
 *
 *	%d %u %x   a number                 %D   MAJOR,MINOR
 *	%c         a task's name            %S   a task's state, in letters
 *	%w         a word                   %A   a system call's six arguments
 *	%s         any text                 %H   "handled" or "unhandled"
 *	%*         a word that is not kept  %_   any text that is not kept
 *
 * More may follow the pattern's end, as kernels add fields.
 */
#pragma once

#include "import/text/records.h"

struct text_pattern {
	/* Names are parted by blanks. Both are NULL for another way to print the row above. */
	const char *system, *events;
	const char *pattern, *fields;
};

/* It ends in a row without a pattern. */
extern const struct text_pattern text_patterns[];

/* Fills in the values but for their names. */
bool text_pattern_match(const struct text_pattern *pattern, struct cursor text,
			struct text_values *values);
/* Fills in their kinds and names only. */
void text_pattern_describe(const struct text_pattern *pattern, struct text_values *values);

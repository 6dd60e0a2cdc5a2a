/* Lines for the user on stderr. Whatever they quote is made harmless first. */
#pragma once

#include "base/error.h"

/* What each line begins with; "ktrail" until it is set. */
void message_set_program(const char *name);
PRINTF_LIKE(1, 2) void message(const char *format, ...);
/* Fits trace.on_warning. */
void message_warning(const char *text);
/* Prints the error, unless it is a closed pipe, and returns the exit status for it. */
int message_error(const struct error *err);

/* Whether a line of progress is due: on a terminal, a few times a second. */
bool progress_due(void);
/* Replaces the line of progress. Messages, and progress_clear, remove it. */
PRINTF_LIKE(1, 2) void progress_show(const char *format, ...);
void progress_clear(void);

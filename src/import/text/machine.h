/* A text has system calls by number, and seldom says whose numbers they are. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"
#include "event/trace.h"

/*
 * By a line such as perf's "# arch : x86_64", or else by the calls' arguments, with a warning.
 * NULL if the text does not tell.
 */
const struct arch *text_find_machine(struct trace *trace, struct cursor text);

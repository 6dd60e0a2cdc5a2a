/*
 * The form of ktrail's own probe events. It says all that is needed to show their records, so a
 * crash dump or another tool's copy of the buffer needs nothing else.
 *
 * An event is named ROLE_FUNCTION_HASH, with '_' for the dots in the function's name. An entry's
 * fields are the caller, the stack pointer, then KIND_NAME for each argument (see enum
 * argument_kind), each followed by s_NUMBER if it points to a string, and then the globals.
 * The event that serves a glob of functions holds plain registers, which BTF names when it is read.
 */
#pragma once

#include "base/buffer.h"

#define PROBE_SYSTEM_KTRACER "ktracer"
#define PROBE_SYSTEM_PRIVATE "ktrail_" /* followed by what makes it unique */

#define PROBE_ENTRY 'e'
#define PROBE_STOP 's' /* an entry that ends the tracing */
#define PROBE_RETURN 'r'
#define PROBE_GLOB "_glob"
#define PROBE_NAME_MAX 52 /* of the function's part; the kernel allows 63 bytes in all */

#define PROBE_CALLER "caller"
#define PROBE_STACK_POINTER "sp"
#define PROBE_STRING 's'
#define PROBE_GLOBAL "global"
#define PROBE_RESULT "ret"

/* A function's name as an event's name holds it. */
struct probe_name {
	char text[PROBE_NAME_MAX + 1];
};

struct probe_name probe_name_of_function(const char *function);
/* Returns the role, or 0 if the event's name does not have this form. */
char probe_name_of_event(const char *event, struct probe_name *name);

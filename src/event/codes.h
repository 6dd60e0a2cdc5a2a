/* Linux's names for error and signal numbers. */
#pragma once

#include "base/language.h"

#define ERRNO_MAX 4095

/* "ENOENT" for 2, or NULL. Includes those that only a tracer sees, such as ERESTARTSYS. */
const char *errno_name(int64_t number);
/* "SIGKILL" for 9, or NULL. */
const char *signal_name(int64_t number);
/* The reverse; 0 if there is no such name. */
int errno_number(const char *name);
int signal_number(const char *name);

static inline bool result_is_error(uint64_t result)
{
	return result >= (uint64_t)-ERRNO_MAX;
}

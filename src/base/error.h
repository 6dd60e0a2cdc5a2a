/*
 * Errors as values. A function that can fail takes a `struct error *` last and returns -1 or
 * NULL; callers add context on the way up, and only cli/ prints the result.
 */
#pragma once

#include "base/language.h"

struct error {
	char text[1024];
	int code;   /* the errno behind it, or 0 */
	bool usage; /* the user asked for something that makes no sense: exit status 2 */
};

/* All of these return -1. */
PRINTF_LIKE(2, 3) int error_set(struct error *err, const char *format, ...);
PRINTF_LIKE(2, 3) int error_usage(struct error *err, const char *format, ...);
/* Appends ": " and the description of errno. */
PRINTF_LIKE(2, 3) int error_errno(struct error *err, const char *format, ...);
/* Puts the text and ": " in front of what is there. */
PRINTF_LIKE(2, 3) int error_wrap(struct error *err, const char *format, ...);
/* Adds to the end of what is there, such as a remedy. */
PRINTF_LIKE(2, 3) int error_append(struct error *err, const char *format, ...);

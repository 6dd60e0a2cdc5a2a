/* Builds error messages. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FORMAT_AT(err, offset, format)                                                             \
	do {                                                                                       \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		vsnprintf((err)->text + (offset), sizeof((err)->text) - (offset), format, args);   \
		va_end(args);                                                                      \
	} while (0)

int error_set(struct error *err, const char *format, ...)
{
	FORMAT_AT(err, 0, format);
	err->code = 0;
	err->usage = false;
	return -1;
}

int error_usage(struct error *err, const char *format, ...)
{
	FORMAT_AT(err, 0, format);
	err->code = 0;
	err->usage = true;
	return -1;
}

int error_errno(struct error *err, const char *format, ...)
{
	err->code = errno;
	err->usage = false;
	FORMAT_AT(err, 0, format);
	return error_append(err, ": %s", strerror(err->code));
}

int error_wrap(struct error *err, const char *format, ...)
{
	struct error cause = *err;

	FORMAT_AT(err, 0, format);
	return error_append(err, ": %s", cause.text);
}

int error_append(struct error *err, const char *format, ...)
{
	size_t used = strlen(err->text);

	FORMAT_AT(err, used, format);
	return -1;
}

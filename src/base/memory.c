/* Allocation that does not return failure. */
#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_TABLE_BYTES (4 << 20)

static void (*failure_handler)(size_t bytes);

void memory_on_failure(void (*handler)(size_t bytes))
{
	failure_handler = handler;
}

static void *checked(void *memory, size_t bytes)
{
	if (memory)
		return memory;
	if (failure_handler)
		failure_handler(bytes);
	abort();
}

void *memory_new(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)), count * size);
}

void *memory_resize(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, MAX(count, 1), MAX(size, 1)), count * size);
}

void *memory_for_table(size_t count, size_t size)
{
	char *table = memory_resize(NULL, count, size);

	if (count * size >= HUGE_TABLE_BYTES) {
		size_t into_page = (uintptr_t)table % (size_t)getpagesize();

		madvise(table - into_page, into_page + count * size, MADV_HUGEPAGE);
	}
	return table;
}

char *memory_copy_text(const char *text, size_t length)
{
	char *copy = memory_resize(NULL, length + 1, 1);

	if (length)
		memcpy(copy, text, length);
	copy[length] = '\0';
	return copy;
}

char *memory_copy_string(const char *text)
{
	return memory_copy_text(text, strlen(text));
}

char *memory_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	return checked(length < 0 ? NULL : text, strlen(format));
}

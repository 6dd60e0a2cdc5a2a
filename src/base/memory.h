/*
 * Allocation that does not return failure. Sizes that come from outside are checked against a
 * limit before they get here, so running out is the machine's state, and ends the program through
 * the handler that cli/ installs.
 */
#pragma once

#include <stdlib.h>

#include "base/language.h"

/* The handler must not return. Without one, failure aborts. */
void memory_on_failure(void (*handler)(size_t bytes));

/* Zeroed. */
__attribute__((returns_nonnull)) void *memory_new(size_t count, size_t size);
/* Keeps the content; what is added is not zeroed. */
__attribute__((returns_nonnull)) void *memory_resize(void *old, size_t count, size_t size);
/* Not zeroed. For a hash table, which touches all its pages: a large one gets huge pages. */
__attribute__((returns_nonnull)) void *memory_for_table(size_t count, size_t size);
__attribute__((returns_nonnull)) char *memory_copy_text(const char *text, size_t length);
__attribute__((returns_nonnull)) char *memory_copy_string(const char *text);
__attribute__((returns_nonnull)) PRINTF_LIKE(1, 2) char *memory_format(const char *format, ...);

#define NEW(type) ((type *)memory_new(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_new(count, sizeof(type)))
#define RESIZE(array, count) ((array) = memory_resize(array, count, sizeof(*(array))))

/* Allows AUTO(free) on a pointer of any type. */
static inline void free_auto(void *pointer)
{
	free(*(void **)pointer);
}

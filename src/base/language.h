/* The few extensions to C that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define NOT_INLINE __attribute__((noinline))
#define BIT(n) (UINT64_C(1) << (n))

#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* Walks the numbers of the bits that are set in a 64-bit mask, lowest first. */
#define EACH_BIT(bit, mask)                                                                        \
	for (uint64_t bit##_left = (mask), bit;                                                    \
	     bit##_left && ((bit) = (uint64_t)__builtin_ctzll(bit##_left), true);                  \
	     bit##_left &= bit##_left - 1)

/*
 * Scope-based cleanup. DEFINE_AUTO(thing_close, struct thing) beside a destructor allows
 * `AUTO(thing_close) struct thing *thing = ...`, and TAKE(thing) hands the thing on instead.
 * For a struct held by value, AUTO_VALUE(buffer_free) calls the function with its address.
 */
#define DEFINE_AUTO(function, type)                                                                \
	static inline void function##_auto(type **pointer)                                         \
	{                                                                                          \
		if (*pointer)                                                                      \
			function(*pointer);                                                        \
	}
#define AUTO(function) __attribute__((cleanup(function##_auto)))
#define AUTO_VALUE(function) __attribute__((cleanup(function)))
#define TAKE(pointer)                                                                              \
	({                                                                                         \
		__typeof__(pointer) taken_ = (pointer);                                            \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

/* Times come from files that anyone may have written, so their arithmetic wraps. */
static inline int64_t wrapping_add(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t wrapping_sub(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a - (uint64_t)b);
}

static inline int64_t saturating_add(int64_t a, int64_t b)
{
	int64_t sum;

	if (__builtin_add_overflow(a, b, &sum))
		return b < 0 ? INT64_MIN : INT64_MAX;
	return sum;
}

/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

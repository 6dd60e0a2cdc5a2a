/* The numbers that builtin.def gives to types and fields. The BPF programs include this too. */
#pragma once

/* clang-format off */
#define SHARED(id, fields)
#define EVENT(id, name, about, when, first, fields) EVENT_##id,
#define RESULT(id, name, about, origin, fields) RESULT_##id,
enum builtin_type {
#include "event/builtin.def"
	BUILTIN_TYPES
};
#undef SHARED
#undef EVENT
#undef RESULT

/* EVENT_PAGE_FAULT_FIELDS and the like count a type's fields. */
#define FIELD(index, ...) index,
#define SHARED(id, fields) enum { fields SHARED_##id##_FIELDS };
#define EVENT(id, name, about, when, first, fields) \
	enum { EVENT_##id##_LAST_SHARED = SHARED_##first##_FIELDS - 1, fields EVENT_##id##_FIELDS };
#define RESULT(id, name, about, origin, fields) enum { fields RESULT_##id##_FIELDS };
#include "event/builtin.def"
#undef FIELD
#undef SHARED
#undef EVENT
#undef RESULT
/* clang-format on */

/* Sets of events are masks of their numbers. */
#define EVENT_BIT(id) (1ULL << EVENT_##id)
#define EVENT_RANGE(first, last) (2 * EVENT_BIT(last) - EVENT_BIT(first))
#define PROCESS_EVENTS EVENT_RANGE(PROCESS_SNAPSHOT, PROCESS_EXIT)
#define SCHED_EVENTS EVENT_RANGE(SCHED_SWITCH, SCHED_WAKEUP)
#define STORED_SPAN_EVENTS (EVENT_BIT(TRACE_SPAN) | EVENT_BIT(TRACE_SUMMED))
#define WAIT_EVENTS EVENT_RANGE(WAIT_STATE, WAIT_RECLAIM)
#define FILE_EVENTS EVENT_RANGE(FILE_OPEN, FILE_SYNC)
#define BLOCK_EVENTS EVENT_RANGE(BLOCK_QUEUE, BLOCK_EXTENT)
#define FUNC_EVENTS EVENT_RANGE(FUNC_ENTRY, FUNC_RETURN)
/* In a set of events: no event, but the task and the file behind each page. */
#define NEEDS_OWNERS (1ULL << 63)
/* Likewise, where each process has its code. */
#define NEEDS_USER_STACKS (1ULL << 62)

/* All before the first result are events. */
#define BUILTIN_EVENTS RESULT_SYSCALLS

/* The types that every trace starts with. builtin.def lists them, with their fields. */
#pragma once

#include "event/builtin_ids.h"
#include "event/type.h"

#define SYSCALL_ARGS 6
#define FUNC_ARGS 8
#define FUNC_GLOBALS 4
#define BLOCK_OWN_FIELDS SHARED_BLOCK_FIELDS
#define IOS_BTT_PHASES (BIT(IOS_M2D + 1) - BIT(IOS_Q2Q))

/* Bits of FUNC_FLAGS. */
#define FUNC_IRQS_OFF 0x01
#define FUNC_NEED_RESCHED 0x04
#define FUNC_IN_HARDIRQ 0x08
#define FUNC_IN_SOFTIRQ 0x10
#define FUNC_IN_NMI 0x40

/* When a live capture takes an event. */
enum builtin_when {
	TAKEN_ON_REQUEST,
	TAKEN_BY_DEFAULT,
	TAKEN_ALWAYS,
};

/* The mask of the events that are taken then. */
uint64_t builtin_events(enum builtin_when when);

/* Those that all block events but block.extent begin with, and those of `ios`. */
extern const struct field *const block_fields, *const ios_fields;

static inline bool type_is_block(type_id type)
{
	return type >= EVENT_BLOCK_QUEUE && type <= EVENT_BLOCK_EXTENT;
}

static inline bool type_is_process(type_id type)
{
	return type >= EVENT_PROCESS_SNAPSHOT && type <= EVENT_PROCESS_EXIT;
}

struct trace;

/* Called by trace_create. */
void builtin_define_all(struct trace *trace);

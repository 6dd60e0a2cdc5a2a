/* The fields of the kernel function events. */
#pragma once

#include "event/type.h"

#define FUNC_ARGS 8
#define FUNC_GLOBALS 4

enum {
	FUNC_FUNCTION,
	FUNC_CALLER,
	FUNC_CALLER_OFFSET,
	FUNC_FLAGS,   /* ftrace's common_flags: interrupts off, in an interrupt, and so on */
	FUNC_PREEMPT, /* the preemption depth */
	FUNC_ARG0,
	FUNC_ARGS_TEXT = FUNC_ARG0 + FUNC_ARGS, /* by name and type: "file=0x... count=4242" */
	FUNC_ENTRY_DEPTH,
	FUNC_STACK_POINTER,
	FUNC_GLOBAL0, /* the kernel variables that ktracer --global names */
};

enum {
	FUNC_RET = 1,
	FUNC_ENTRY_TIME,
	FUNC_RETURN_DEPTH,
};

/* Bits of FUNC_FLAGS. */
#define FUNC_IRQS_OFF 0x01
#define FUNC_NEED_RESCHED 0x04
#define FUNC_IN_HARDIRQ 0x08
#define FUNC_IN_SOFTIRQ 0x10
#define FUNC_IN_NMI 0x40

extern const struct field func_entry_fields[], func_return_fields[];

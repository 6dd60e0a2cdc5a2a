/*
 * The frames and the stacks of a trace, each held once.
 *
 * The value of a FIELD_STACK is a string_id, so that it is compared, kept and swept like any name.
 * Its text has a frame on each line, for SQL and for conditions. Whoever wants the frames takes
 * them from stack_of. Two stacks that differ only in their addresses have the same text and
 * different ids.
 */
#pragma once

#include "event/trace.h"

typedef uint32_t stack_frame_id;

struct stack_frame {
	/*
	 * For user code, an offset in the module's file. For the kernel, an offset in the function,
	 * which does not give away where the kernel lies. 0 if unknown.
	 */
	uint64_t address;
	/* The function. Where that is unknown, the address: "0xffff..." or "libc.so.6+0x1f2e". */
	string_id name;
	string_id module; /* a kernel module or a file's path; empty for the kernel itself */
	string_id build_id,
		file;    /* the module's, in hexadecimal; the source's. Either may be empty */
	uint32_t line;   /* 0 if unknown */
	string_id label; /* as outputs show it: the name, then any "(file:line)" */
};

/* The field that an event gains with --user-stack. */
#define USER_STACK_FIELD "user_stack"

/* The name of the frame that stands for the callers that a cut stack lacks. */
#define STACK_CUT_NAME "[cut]"

struct stack {
	uint32_t count;
	bool cut;                /* the last frame is STACK_CUT_NAME */
	stack_frame_id frames[]; /* the innermost first */
};

/* The id of this frame, which is added if it is new. It fills in `label` itself. */
stack_frame_id stack_frame_add(struct trace *trace, const struct stack_frame *frame);
/* The address is good until the next frame is added. */
const struct stack_frame *stack_frame_of(const struct trace *trace, stack_frame_id id);

/* The value for a FIELD_STACK. With `cut`, it gains a last frame that says so. */
string_id stack_add(struct trace *trace, const stack_frame_id *frames, size_t count, bool cut);
/* The frames behind such a value; none for STRING_EMPTY. */
const struct stack *stack_of(const struct trace *trace, uint64_t value);

/* The label of a stack's frame. */
static inline const struct string *stack_label(const struct trace *trace, const struct stack *stack,
					       uint32_t index)
{
	return trace_string(trace, stack_frame_of(trace, stack->frames[index])->label);
}

/* At least the bytes that any one stack takes with its frames and all their names. */
size_t stacks_heaviest(const struct stacks *stacks);

/* For trace.c and task_info.c. */
struct stacks *stacks_create(void);
void stacks_destroy(struct stacks *stacks);
/* Frees the stacks whose names are not marked, and marks the names that the others use. */
void stacks_sweep(struct trace *trace);
size_t stacks_footprint(const struct stacks *stacks);

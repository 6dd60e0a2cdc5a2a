/*
 * Turns a thread's registers and a copy of its stack into frames.
 *
 * That has two steps, because names may take long to find and a copy is too large to keep waiting.
 * unwinder_walk is quick, and gives a bare stack, whose frames are files and offsets. It asks the
 * namer for each address that is new. Once the namer's ticket of that moment has been served,
 * unwinder_name gives the same stack with functions, lines and inlined calls.
 */
#pragma once

#include "event/stack.h"
#include "symbols/user/address_space.h"
#include "symbols/user/namer.h"

#define USER_FRAMES_MAX 256
#define SIGNAL_FRAME_NAME "<signal handler called>"

struct unwinder {
	struct trace *trace;
	struct modules modules;
	struct namer *namer;
	struct unwind_rule *frame_pointer_rule;
	VECTOR(struct code_site *) sites; /* by bare frame; NULL for one that has its name */
	VECTOR(string_id) named;          /* by bare stack; 0 until known */
	uint32_t sweeps;
};

struct unwinder *unwinder_create(struct trace *trace, struct error *err);
/* Clear the address spaces first. */
void unwinder_destroy(struct unwinder *unwinder);

/* `now` is on the monotonic clock, and only limits how often /proc and perf maps are read. */
string_id unwinder_walk(struct unwinder *unwinder, struct address_space *space,
			struct registers registers, const struct stack_copy *stack, int64_t now);
/* Waits for the namer if need be. */
string_id unwinder_name(struct unwinder *unwinder, string_id bare);

/* Before a sweep of the trace. The bare stacks that others keep stay good. */
void unwinder_forget(struct unwinder *unwinder);
/* Now and then, while no bare stack waits for its names: closes the modules that are long unused.
 */
void unwinder_tidy(struct unwinder *unwinder, int64_t elapsed);

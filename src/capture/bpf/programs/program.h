/*
 * Declaring a program on a tracepoint, with the spare copies that keep it from being skipped.
 *
 * The kernel runs a program at most once at a time on each CPU, and skips it for any event that
 * comes meanwhile. That happens if it interrupts itself, as one disk's completion may another's.
 * On newer kernels it also happens to all other tasks of a CPU while one is preempted inside it.
 *
 * So the loader may attach copies of a program behind it, each of which the kernel counts apart.
 * They run one after the other, and the first that is not skipped does the work. Each leaves a
 * mark with its number, by which a later copy knows that an earlier one has run. The last copy's
 * mark is higher than any that the next event looks for, so nothing needs to be cleared.
 *
 * A task's mark is kept by tid, because it may move to another CPU between two copies. An
 * interrupt cannot move, and its mark is kept by CPU and by the depth of the stack.
 */
#pragma once

#include "capture/bpf/programs/ring.h"

#define MARK_COPY_BITS 3
_Static_assert(SPARES_MAX + 1 < 1 << MARK_COPY_BITS, "a mark holds the number of any copy");

/* `mark` is the program's tag, and below it the number of the copy, from 1. */
int takes_turn(__u64 context, __u32 mark);

static __always_inline bool is_turn_of(__u64 *ctx, const __u32 tag, const __u32 copy)
{
	return takes_turn(address_of(ctx), (__u8)(tag << MARK_COPY_BITS | (copy + 1)));
}

#define SPARE(program, tracepoint, tag, copy)                                                      \
	SEC("tp_btf/" #tracepoint) int program##_##copy(__u64 *ctx)                                \
	{                                                                                          \
		return is_turn_of(ctx, tag, copy) ? program##_for_spares(ctx) : 0;                 \
	}

#define TAGGED_PROGRAM(program, tracepoint, tag, ...)                                              \
	const struct program_row row_of_##program SEC(PROGRAMS_SECTION) = { #program,              \
									    __VA_ARGS__ };         \
	static __always_inline int program##_body(__u64 *ctx);                                     \
	static __noinline int program##_for_spares(__u64 *ctx)                                     \
	{                                                                                          \
		return program##_body(ctx);                                                        \
	}                                                                                          \
	SEC("tp_btf/" #tracepoint) int program(__u64 *ctx)                                         \
	{                                                                                          \
		if (program_spares(&row_of_##program, settings.spares))                            \
			is_turn_of(ctx, tag, 0);                                                   \
		return program##_body(ctx);                                                        \
	}                                                                                          \
	SPARE(program, tracepoint, tag, 1)                                                         \
	SPARE(program, tracepoint, tag, 2)                                                         \
	SPARE(program, tracepoint, tag, 3)                                                         \
	static __always_inline int program##_body(__u64 *ctx)

/*
 * Begins a program on a tracepoint, whose body follows and has `ctx`. The last arguments are the
 * events that it serves, and any other members of struct program_row. The loader needs no more.
 */
#define PROGRAM(program, tracepoint, ...)                                                          \
	TAGGED_PROGRAM(program, tracepoint, __COUNTER__, __VA_ARGS__)

/*
 * Follows a PROGRAM with `.has_classic`, and offers it as a classic tracepoint program too. That
 * kind is never preempted, so it needs no spares however many tasks crowd a CPU. But it needs
 * tracefs, and its context is another: the body must not use ARGUMENT if `settings.classic`.
 * To return 0 would hide the event from perf.
 */
#define CLASSIC_PROGRAM(program, system, tracepoint)                                               \
	SEC("tracepoint/" #system "/" #tracepoint) int program##_classic(__u64 *ctx)               \
	{                                                                                          \
		program##_for_spares(ctx);                                                         \
		return 1;                                                                          \
	}

/* A tracepoint's argument. The context is an array of them, and the verifier knows their types. */
#define ARGUMENT(type, index) ((type)ctx[index])

/* A pointer argument as a plain number. */
static __always_inline __u64 raw_argument(__u64 *ctx, const __u32 index)
{
	return address_of(ARGUMENT(void *, index));
}

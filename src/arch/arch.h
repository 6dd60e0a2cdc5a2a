/*
 * All that differs from one kind of machine to another. A trace is read by the machine that made
 * it, so readers use arch_find(trace->info.machine), and only live capture uses arch_native().
 */
#pragma once

#include "base/language.h"

enum syscall_abi {
	SYSCALL_ABI_64,
	SYSCALL_ABI_32,
	SYSCALL_ABIS,
};

#define SYSCALL_NUMBERS 512 /* every known number is below it */

struct syscall {
	const char *name;
	unsigned arg_count;
};

/* A family of machines, with its 64-bit and its 32-bit member. */
struct arch {
	const char *const *machines; /* globs for what uname or a dump calls them; ends in NULL */
	const struct syscall *calls[SYSCALL_ABIS];
	/* The kernel functions whose second argument is a call's number, or NULL. */
	const char *dispatchers[SYSCALL_ABIS];
	/*
	 * The flags of open() whose values differ. Its other flags, error numbers and signal
	 * numbers are the same on every machine here.
	 */
	struct {
		uint32_t direct, largefile, directory, nofollow;
	} open_flags;
	/* The bit of a page fault's error code that marks a write; 0 without the tracepoint. */
	uint32_t fault_write;
	/* Where a probe event at a function's entry finds its caller's address. */
	const char *return_address;
	uint32_t page_sizes;        /* each size that a kernel can be built with is a bit */
	unsigned command_line_size; /* the kernel's, in bytes */
	bool has_memmap;            /* the kernel parameter that reserves memory by its address */
};

extern const struct arch arch_x86, arch_arm;

/* By a word such as x86_64, i686 or aarch64. NULL for another machine, and for NULL. */
const struct arch *arch_find(const char *machine);

static inline const struct arch *arch_native(void)
{
#if defined(__x86_64__)
	return &arch_x86;
#elif defined(__aarch64__)
	return &arch_arm;
#else
#error "ktrail runs on x86-64 and arm64"
#endif
}

/* NULL if the number is not known, or `arch` is NULL. */
const struct syscall *syscall_find(const struct arch *arch, enum syscall_abi abi, int64_t number);
/* The call that a kernel function makes if it is a dispatcher and gets this number, or NULL. */
const struct syscall *syscall_dispatched_by(const char *function, size_t length, int64_t number);

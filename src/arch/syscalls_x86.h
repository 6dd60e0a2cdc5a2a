/* The system calls of x86 by number, for live capture and for other tracers' files. */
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

/* NULL if the number is not known. */
const struct syscall *syscall_find(enum syscall_abi abi, int64_t number);

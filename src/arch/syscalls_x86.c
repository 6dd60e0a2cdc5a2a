/* Turns the list in syscalls_x86.def into a table for each ABI. */
#include "arch/syscalls_x86.h"

/* A call that an ABI lacks gets a place of its own beyond the known numbers. */
#define ABSENT (SYSCALL_NUMBERS + __LINE__)

static const struct syscall calls_64[] = {
#define CALL(name, number, args, number_32, args_32) [number] = { #name, args },
#include "arch/syscalls_x86.def"
#undef CALL
};

static const struct syscall calls_32[] = {
#define CALL(name, number_64, args_64, number, args) [number] = { #name, args },
#include "arch/syscalls_x86.def"
#undef CALL
};

const struct syscall *syscall_find(enum syscall_abi abi, int64_t number)
{
	const struct syscall *calls = abi == SYSCALL_ABI_32 ? calls_32 : calls_64;

	if (number < 0 || number >= SYSCALL_NUMBERS || !calls[number].name)
		return NULL;
	return &calls[number];
}

/* x86-64 and i386. */
#include "arch/arch.h"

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

const struct arch arch_x86 = {
	.machines = (const char *const[]){ "x86_64", "i?86", "ia32", NULL },
	.calls = { calls_64, calls_32 },
	.dispatchers = { "x64_sys_call", "ia32_sys_call" },
	.open_flags = { .direct = 040000,
			.largefile = 0100000,
			.directory = 0200000,
			.nofollow = 0400000 },
	.fault_write = 2,
	.return_address = "$stack0",
	.page_sizes = 4096,
	.command_line_size = 2048,
	.has_memmap = true,
};

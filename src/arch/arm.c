/* arm64 and 32-bit ARM. One dispatcher serves both, so its name does not tell the table. */
#include "arch/arch.h"

/* A call that an ABI lacks gets a place of its own beyond the known numbers. */
#define ABSENT (SYSCALL_NUMBERS + __LINE__)

static const struct syscall calls_64[] = {
#define CALL(name, number, args, number_32, args_32) [number] = { #name, args },
#include "arch/syscalls_arm.def"
#undef CALL
};

static const struct syscall calls_32[] = {
#define CALL(name, number_64, args_64, number, args) [number] = { #name, args },
#include "arch/syscalls_arm.def"
#undef CALL
};

const struct arch arch_arm = {
	.machines = (const char *const[]){ "aarch64*", "arm*", NULL },
	.calls = { calls_64, calls_32 },
	.open_flags = { .directory = 040000,
			.nofollow = 0100000,
			.direct = 0200000,
			.largefile = 0400000 },
	.return_address = "%x30",
	.page_sizes = 4096 | 16384 | 65536,
	.command_line_size = 2048,
};

/* The running kernel's memory, through /proc/kcore. */
#pragma once

#include "ftrace/kernel_memory.h"

/* The BTF outlives it. */
struct kernel_memory *kcore_open(const struct btf *btf, struct ftrace_abi abi, struct error *err);
/*
 * Has one range read from /dev/mem. Linux 6.12 never returns from a read of /proc/kcore at an
 * address that leads outside its own RAM, as that of a buffer in memmap= memory does.
 */
int kcore_add_reserved(struct kernel_memory *memory, uint64_t address, uint64_t size,
		       uint64_t physical, struct error *err);
void kcore_close(struct kernel_memory *memory);

/* The running kernel's memory, through /proc/kcore. */
#pragma once

#include "ftrace/kernel_memory.h"

/* The BTF outlives it. */
struct kernel_memory *kcore_open(const struct btf *btf, struct ftrace_abi abi, struct error *err);
void kcore_close(struct kernel_memory *memory);

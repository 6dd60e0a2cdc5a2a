/*
 * Finds a kernel's variables by what they hold. A kernel without CONFIG_KALLSYMS_ALL, such as
 * Debian's for arm64, names only its functions.
 */
#pragma once

#include "ftrace/kernel_memory.h"

enum kernel_variable {
	VARIABLE_INSTANCES,   /* ftrace_trace_arrays */
	VARIABLE_FIRST_TASK,  /* init_task */
	VARIABLE_SAVED_COMMS, /* savedcmd */
	VARIABLE_MODULES,     /* modules */
	VARIABLE_MODULE_BTFS, /* btf_modules */
	KERNEL_VARIABLES,
};

/* Gives the ends of the kernel's own BTF, or leaves them as they are. */
void kernel_search_btf(struct kernel_memory *memory, struct symbols *symbols, uint64_t *start,
		       uint64_t *stop);
/* Fills in the address of the first `count` variables, or 0. `memory` must have its BTF. */
void kernel_search_variables(struct kernel_memory *memory, struct symbols *symbols,
			     uint64_t *addresses, size_t count);

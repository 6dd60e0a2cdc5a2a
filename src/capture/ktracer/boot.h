/* Kernel parameters that trace the boot path or keep a buffer across a reset, and their traces. */
#pragma once

#include "capture/ftrace/functions.h"
#include "capture/ftrace/instance.h"

/* Appends those that trace the chosen functions from boot, into the top-level buffer. */
int boot_add_trace_parameters(struct buffer *line, struct function_list *list,
			      uint64_t bytes_per_cpu, bool linear, struct error *err);
/* Appends those that put the instance `name` in memory that a reset leaves alone. */
int boot_add_memory_parameters(struct buffer *line, const char *name, uint64_t bytes_per_cpu,
			       struct error *err);

/* Where the running kernel's parameters put a persistent buffer: 0 if the kernel chose the place.
 */
bool boot_find_memory(const struct instance *instance, uint64_t *physical);
/* Whether the top-level buffer still runs as those parameters set it up. */
bool boot_trace_is_ours(const struct instance *top);
/* Chooses the functions that the running kernel's parameters name. */
void boot_choose_functions(struct function_list *list);

/*
 * For a buffer that was kept across a reset: the kernel's symbols at the addresses that they had
 * before it. Nothing is known of that boot's modules.
 */
struct symbols *boot_previous_symbols(const struct instance *instance, struct trace *trace);

/*
 * The few of the kernel's types that the programs read. libbpf searches all 150,000 for each type
 * that it fits to this kernel, which took a quarter of ktrail's start; it is given these instead.
 *
 * So the programs cannot use the types of modules, nor the kernel's number for any type but
 * `struct any_word`, which is made up here for peek().
 */
#pragma once

#include <bpf/btf.h>

#include "base/map.h"

/*
 * The kernel's types that are named as one in `programs`, with all that they embed. Every pointer
 * is to void. NULL, with errno, if there is no memory. It fills `tracepoints` on the way.
 */
struct btf *type_subset(const struct btf *kernel, const struct btf *programs,
			struct map *tracepoints);
/* The kernel's number for the type of a tracepoint's programs; 0 if it has no such tracepoint. */
uint32_t tracepoint_type(const struct map *tracepoints, const char *name);

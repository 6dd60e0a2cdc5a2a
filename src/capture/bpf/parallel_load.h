/*
 * Loads an object's tracepoint programs side by side. The kernel's checking of them is most of a
 * recorder's start, and libbpf hands them over one after the other.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/language.h"

struct program_load {
	struct bpf_program *code;
	uint32_t tracepoint_type; /* the id of its btf_trace_ type in the kernel; 0 for a classic
				     one */
	int fd;                   /* the result, which the caller closes; or -1 */
};

/* Before an object is opened. Its tracepoint programs can then be loaded in no other way. */
void parallel_load_register(void);

/*
 * In place of bpf_object__load. `loads` has each tracepoint program that is set to be loaded. With
 * `logged`, libbpf loads them in turn and prints the kernel's complaints. Returns -1 and errno.
 */
int parallel_load(struct bpf_object *object, struct program_load *loads, size_t count, bool logged);

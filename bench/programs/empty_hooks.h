/* BPF programs that return at once, at each call's entry and return: the least that a hook costs.
 */
#pragma once

#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline void attach_empty_program(const char *tracepoint)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	static union bpf_attr load, attach;

	load.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	load.insns = (uintptr_t)code;
	load.insn_cnt = sizeof(code) / sizeof(*code);
	load.license = (uintptr_t) "MIT";
	long program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));

	attach.raw_tracepoint.name = (uintptr_t)tracepoint;
	attach.raw_tracepoint.prog_fd = (uint32_t)program;
	if (program < 0 || syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attach, sizeof(attach)) < 0) {
		perror(tracepoint);
		exit(1);
	}
}

/* They stay for as long as this process lives. */
static inline void attach_empty_hooks(void)
{
	attach_empty_program("sys_enter");
	attach_empty_program("sys_exit");
}

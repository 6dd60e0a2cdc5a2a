/*
 * usage: getppid_slices SLICES [hooked]
 *
 * Times many short slices of the cheapest system call, and prints the seconds for one call in
 * each. With `hooked`, BPF programs that return at once run at each entry and return meanwhile.
 */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SLICE_CALLS 1000

/* It stays for as long as this process lives. */
static void hook(const char *tracepoint)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	static union bpf_attr load, attach;

	load.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	load.insns = (uintptr_t)code;
	load.insn_cnt = sizeof(code) / sizeof(*code);
	load.license = (uintptr_t) "MIT";
	attach.raw_tracepoint.name = (uintptr_t)tracepoint;
	attach.raw_tracepoint.prog_fd =
		(uint32_t)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	if (syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attach, sizeof(attach)) < 0) {
		perror(tracepoint);
		exit(1);
	}
}

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	if (argc > 2) {
		hook("sys_enter");
		hook("sys_exit");
	}
	for (long slices = strtol(argv[1], NULL, 10); slices > 0; slices--) {
		int64_t start = now_ns();

		for (int i = 0; i < SLICE_CALLS; i++)
			syscall(SYS_getppid);
		printf("%.12f\n", (double)(now_ns() - start) * 1e-9 / SLICE_CALLS);
	}
	return 0;
}

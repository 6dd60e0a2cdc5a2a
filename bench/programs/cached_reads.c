/*
 * usage: cached_reads FILE SLICES [hooked]
 *
 * Times slices of small preads of a cached file, and prints the seconds for one read in each. With
 * `hooked`, BPF programs that return at once run at each call's entry and return meanwhile.
 */
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SLICE_READS 500

static void must(int succeeded, const char *what)
{
	if (succeeded)
		return;
	perror(what);
	exit(1);
}

/* It stays for as long as this process lives. */
static void attach_empty_program(const char *tracepoint)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	static union bpf_attr load, attach;

	load.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	load.insns = (uintptr_t)code;
	load.insn_cnt = sizeof(code) / sizeof(*code);
	load.license = (uintptr_t) "MIT";
	long program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));

	must(program >= 0, "loading a BPF program");
	attach.raw_tracepoint.name = (uintptr_t)tracepoint;
	attach.raw_tracepoint.prog_fd = (uint32_t)program;
	must(syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attach, sizeof(attach)) >= 0, tracepoint);
}

static double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int main(int argc, char **argv)
{
	char data[64];

	must(argc >= 3, "usage: cached_reads FILE SLICES [hooked]");
	int fd = open(argv[1], O_RDONLY);

	if (argc > 3) {
		attach_empty_program("sys_enter");
		attach_empty_program("sys_exit");
	}
	for (long slices = strtol(argv[2], NULL, 10); slices > 0; slices--) {
		double start = seconds_now();

		for (int i = 0; i < SLICE_READS; i++)
			must(pread(fd, data, sizeof(data), 0) == sizeof(data), argv[1]);
		printf("%.12f\n", (seconds_now() - start) / SLICE_READS);
	}
	return 0;
}

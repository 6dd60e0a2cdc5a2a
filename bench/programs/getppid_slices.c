/*
 * usage: getppid_slices SLICES [hooked]
 *
 * Times many short slices of the cheapest system call, and prints the seconds for one call in
 * each. With `hooked`, BPF programs that return at once run at each entry and return meanwhile.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "empty_hooks.h"

#define SLICE_CALLS 1000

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
	if (argc > 2)
		attach_empty_hooks();
	for (long slices = strtol(argv[1], NULL, 10); slices > 0; slices--) {
		int64_t start = now_ns();

		for (int i = 0; i < SLICE_CALLS; i++)
			syscall(SYS_getppid);
		printf("%.12f\n", (double)(now_ns() - start) * 1e-9 / SLICE_CALLS);
	}
	return 0;
}

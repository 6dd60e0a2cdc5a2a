/*
 * usage: cached_reads FILE SLICES [hooked]
 *
 * Times slices of small preads of a cached file, and prints the seconds for one read in each. With
 * `hooked`, BPF programs that return at once run at each call's entry and return meanwhile.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "empty_hooks.h"

#define SLICE_READS 500

static void must(int succeeded, const char *what)
{
	if (succeeded)
		return;
	perror(what);
	exit(1);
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

	if (argc > 3)
		attach_empty_hooks();
	for (long slices = strtol(argv[2], NULL, 10); slices > 0; slices--) {
		double start = seconds_now();

		for (int i = 0; i < SLICE_READS; i++)
			must(pread(fd, data, sizeof(data), 0) == sizeof(data), argv[1]);
		printf("%.12f\n", (seconds_now() - start) / SLICE_READS);
	}
	return 0;
}

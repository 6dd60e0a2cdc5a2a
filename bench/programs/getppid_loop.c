/*
 * usage: getppid_loop CALLS [SECONDS]
 * Makes the cheapest system call at least CALLS times and for at least SECONDS, then prints how
 * many it made and the seconds that they took.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CALLS_PER_ROUND 1000

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	long wanted = atol(argv[1]), made = 0;
	double least_s = argc > 2 ? atof(argv[2]) : 0, start_s = now_s();

	for (; made < wanted || now_s() - start_s < least_s; made += CALLS_PER_ROUND)
		for (int i = 0; i < CALLS_PER_ROUND; i++)
			syscall(SYS_getppid);
	printf("%ld %.9f\n", made, now_s() - start_s);
	return 0;
}

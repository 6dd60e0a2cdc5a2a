/*
 * usage: seeks PROCESSES THREADS CALLS [hop] [stop]
 *
 * Each thread of each process seeks to 1, 2, ... CALLS, so every call returns its own argument.
 * With `hop` it moves to another CPU now and then. With `stop` the parent process, which is the
 * recorder, is stopped during the middle half of the calls.
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define THREADS_MAX 16
#define CALLS_PER_HOP 500

static long calls;
static bool hops, stops;
static cpu_set_t allowed;

static void hop(long turn)
{
	long skip = turn % CPU_COUNT(&allowed);
	cpu_set_t one;
	int cpu = 0;

	while (!CPU_ISSET(cpu, &allowed) || skip--)
		cpu++;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	MUST(!sched_setaffinity(0, sizeof(one), &one));
}

static void *seek(void *unused)
{
	int fd = memfd_create("seeks", 0);

	for (long i = 1; i <= calls; i++) {
		if (hops && i % CALLS_PER_HOP == 0)
			hop(i / CALLS_PER_HOP);
		if (stops && (i == calls / 4 || i == calls / 4 * 3))
			MUST(!kill(getppid(), i == calls / 4 ? SIGSTOP : SIGCONT));
		/* Lets the recorder catch up, so that the calls after the gap are kept. */
		if (stops && i == calls - 10)
			usleep(500000);
		MUST(lseek(fd, i, SEEK_SET) == i);
	}
	return unused;
}

static void run_threads(long count)
{
	pthread_t threads[THREADS_MAX];

	MUST(count <= THREADS_MAX);
	for (long i = 1; i < count; i++)
		MUST(!pthread_create(&threads[i], NULL, seek, NULL));
	seek(NULL);
	for (long i = 1; i < count; i++)
		MUST(!pthread_join(threads[i], NULL));
}

int main(int argc, char **argv)
{
	int status = 0;

	MUST(argc >= 4 && !sched_getaffinity(0, sizeof(allowed), &allowed));
	calls = number_in(argv[3]);
	for (int i = 4; i < argc; i++) {
		hops |= !strcmp(argv[i], "hop");
		stops |= !strcmp(argv[i], "stop");
	}
	/* Each process starts the next, so the last is a distant descendant. */
	for (long left = number_in(argv[1]); left > 1 && !fork(); left--)
		continue;
	run_threads(number_in(argv[2]));
	wait(&status);
	return status != 0;
}

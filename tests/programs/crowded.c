/*
 * usage: crowded calls|forks|lasting RIVALS ROUNDS
 * A task named "waker" shares one CPU with rivals that never rest, and preempts them each time
 * that it wakes, often inside a tracepoint's program. In each round it reads /dev/zero (calls), or
 * starts a child that opens /dev/null (forks). With "lasting" the children stay, and open
 * /dev/null only after the rivals have been gone for a while.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define RIVALS_MAX 64
#define NAP_US 400

static void open_null(void)
{
	_exit(open("/dev/null", O_RDONLY) < 0);
}

static void fork_for_ever(void)
{
	for (;;) {
		pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

		if (!child)
			_exit(0);
		waitpid(child, NULL, 0);
	}
}

static pid_t start_rival(int forks)
{
	pid_t rival = fork();

	MUST(rival >= 0);
	if (rival)
		return rival;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (forks)
		fork_for_ever();
	for (;;)
		getppid();
}

/* A lasting child waits for the end of the pipe. */
static void start_child(const int *gate)
{
	pid_t child = fork();
	char byte;

	MUST(child >= 0);
	if (!child && gate)
		MUST(close(gate[1]) == 0 && read(gate[0], &byte, 1) == 0);
	if (!child)
		open_null();
	if (!gate)
		MUST(waitpid(child, NULL, 0) == child);
}

int main(int argc, char **argv)
{
	MUST(argc == 4 && number_in(argv[2]) <= RIVALS_MAX);
	int forks = strcmp(argv[1], "calls") != 0, lasting = !strcmp(argv[1], "lasting");
	int zero = open("/dev/zero", O_RDONLY), gate[2];
	long rival_count = number_in(argv[2]);
	pid_t rivals[RIVALS_MAX];
	cpu_set_t one;
	char byte;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	MUST(sched_setaffinity(0, sizeof(one), &one) == 0);
	for (long i = 0; i < rival_count; i++)
		rivals[i] = start_rival(forks);
	MUST(pipe(gate) == 0 && prctl(PR_SET_NAME, "waker") == 0);
	MUST(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) == 0);
	for (long i = 0; i < number_in(argv[3]); i++) {
		usleep(NAP_US);
		if (forks)
			start_child(lasting ? gate : NULL);
		else
			MUST(pread(zero, &byte, 1, 0) == 1);
	}
	for (long i = 0; i < rival_count; i++)
		MUST(kill(rivals[i], SIGKILL) == 0 && waitpid(rivals[i], NULL, 0) > 0);
	if (lasting)
		sleep(2);
	close(gate[1]);
	while (wait(NULL) > 0)
		continue;
	return 0;
}

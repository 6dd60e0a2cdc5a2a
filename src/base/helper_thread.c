/* Starts a thread with all signals blocked. */
#include "base/helper_thread.h"

#include <sched.h>
#include <signal.h>

int helper_thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int failure = pthread_create(thread, NULL, run, context);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return failure;
}

unsigned spare_cpus(void)
{
	cpu_set_t allowed;

	/* The set is too small only for a machine with more CPUs than it holds. */
	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return CPU_SETSIZE;
	return (unsigned)CPU_COUNT(&allowed) - 1;
}

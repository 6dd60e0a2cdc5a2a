/* Threads beside the main one. */
#pragma once

#include <pthread.h>

/* Signals stay with the main thread, whose waits they are to cut short. Returns 0 or an errno. */
int helper_thread_start(pthread_t *thread, void *(*run)(void *), void *context);
/* How many CPUs this process may run on besides one. */
unsigned spare_cpus(void);

/*
 * Writes that give up. A capture must end when its time is up or a signal says so, even while it
 * is stuck in a write to a pipe that nobody reads. There is one capture in a process.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/language.h"

/* The capture is to end when the flag, which may be NULL, is set, or at that monotonic time. */
void bounded_writes_begin(const volatile sig_atomic_t *stop, int64_t deadline);
/* Whether a capture has begun, and its end is not due yet. */
bool bounded_writes_running(void);

/* As write(), but fails with ETIMEDOUT once the end is due and the reader takes nothing. */
ssize_t bounded_write(int fd, const void *data, size_t size);

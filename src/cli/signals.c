/*
 * Signal handlers. Signals are caught rather than ignored, because exec resets a handler but
 * would hand an ignored signal on to the traced command.
 */
#include "cli/signals.h"

#include <stddef.h>

static volatile sig_atomic_t stop, stop_count, snapshot;

static void on_stop(int number)
{
	stop = number;
	if (++stop_count < 3)
		return;
	signal(number, SIG_DFL);
	raise(number);
}

static void on_snapshot(int number)
{
	snapshot = 1;
}

static void on_write_failure(int number)
{
}

static void handle(int number, void (*handler)(int), int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	sigaction(number, &action, NULL);
}

const volatile sig_atomic_t *signals_catch_stop(void)
{
	struct sigaction hangup;

	handle(SIGINT, on_stop, 0);
	handle(SIGTERM, on_stop, 0);
	/* nohup means it. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		handle(SIGHUP, on_stop, 0);
	return &stop;
}

volatile sig_atomic_t *signals_catch_snapshot(void)
{
	handle(SIGUSR1, on_snapshot, SA_RESTART);
	return &snapshot;
}

void signals_soften_writes(void)
{
	handle(SIGPIPE, on_write_failure, SA_RESTART);
	handle(SIGXFSZ, on_write_failure, SA_RESTART);
}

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

static void do_nothing(int number)
{
}

static void handle(int number, void (*handler)(int), int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };
	sigset_t this_one;

	sigaction(number, &action, NULL);
	/* Whoever started ktrail may have left it blocked. */
	sigemptyset(&this_one);
	sigaddset(&this_one, number);
	sigprocmask(SIG_UNBLOCK, &this_one, NULL);
}

static void handle_if_default(int number, void (*handler)(int), int flags)
{
	struct sigaction before;

	if (sigaction(number, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
		handle(number, handler, flags);
}

const volatile sig_atomic_t *signals_catch_stop(void)
{
	handle(SIGINT, on_stop, 0);
	handle(SIGTERM, on_stop, 0);
	/* nohup means it. */
	handle_if_default(SIGHUP, on_stop, 0);
	return &stop;
}

volatile sig_atomic_t *signals_catch_snapshot(void)
{
	handle(SIGUSR1, on_snapshot, SA_RESTART);
	return &snapshot;
}

void signals_survive_user_signals(void)
{
	handle_if_default(SIGUSR1, do_nothing, SA_RESTART);
	handle_if_default(SIGUSR2, do_nothing, SA_RESTART);
}

void signals_soften_writes(void)
{
	handle(SIGPIPE, do_nothing, SA_RESTART);
	handle(SIGXFSZ, do_nothing, SA_RESTART);
}

/* Counts the time since Ctrl-C with an interval timer, which costs a running script nothing. */
#include "cli/script_interrupt.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>

#define TICK_US 50000
#define TICKS_TO_SKIP 10
#define TICKS_TO_INTERRUPT 20

/* Signal handlers get no argument, so this state is the process's. */
static struct script *volatile attached;
static void (*stop_handler)(int);
static volatile sig_atomic_t counting, ticks;

static void set_timer(long microseconds)
{
	struct timeval period = { 0, microseconds };

	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
}

static void on_stop(int number)
{
	int saved = errno;

	if (attached && !counting) {
		counting = true;
		set_timer(TICK_US);
	}
	stop_handler(number);
	errno = saved;
}

/* The time that a capture takes to wind down is not the script's fault. */
static void on_tick(int number)
{
	if (!attached || !counting || !script_is_running(attached))
		return;
	if (++ticks >= TICKS_TO_SKIP)
		script_skip_events(attached);
	if (ticks >= TICKS_TO_INTERRUPT)
		script_interrupt(attached);
}

void script_interrupt_renew(void)
{
	set_timer(0);
	counting = ticks = 0;
}

void script_interrupt_attach(struct script *script)
{
	static const int stops[] = { SIGINT, SIGTERM, SIGHUP };

	script_interrupt_renew();
	attached = script;
	if (!script)
		return;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick }, NULL);
	for (size_t i = 0; i < ARRAY_COUNT(stops); i++) {
		struct sigaction action;

		if (sigaction(stops[i], NULL, &action) < 0 || action.sa_handler == SIG_IGN)
			continue;
		stop_handler = action.sa_handler;
		action.sa_handler = on_stop;
		sigaction(stops[i], &action, NULL);
	}
}

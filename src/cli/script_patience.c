/* Counts the time since Ctrl-C with an interval timer, which costs a running script nothing. */
#include "cli/script_patience.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>

#define PATIENCE_US 500000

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
		set_timer(PATIENCE_US);
	}
	stop_handler(number);
	errno = saved;
}

static void on_tick(int number)
{
	if (attached && counting)
		(ticks++ ? script_interrupt : script_skip_events)(attached);
}

void patience_renew(void)
{
	set_timer(0);
	counting = ticks = 0;
}

void patience_attach(struct script *script)
{
	static const int stops[] = { SIGINT, SIGTERM, SIGHUP };

	patience_renew();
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

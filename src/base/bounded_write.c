/* A timer's signal interrupts the write, because a shared pipe must not be made non-blocking. */
#include "base/bounded_write.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"

#define TICK_NS (250 * NS_PER_MS)
#define GRACE_NS (2 * NS_PER_S)

static struct {
	bool begun, gave_up;
	const volatile sig_atomic_t *stop;
	int64_t deadline;
	timer_t timer;
} capture;

static void on_tick(int number)
{
}

void bounded_writes_begin(const volatile sig_atomic_t *stop, int64_t deadline)
{
	struct sigevent tick = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN };

	capture.stop = stop;
	capture.deadline = deadline;
	if (!capture.begun &&
	    sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = on_tick }, NULL) == 0 &&
	    timer_create(CLOCK_MONOTONIC, &tick, &capture.timer) == 0)
		capture.begun = true;
}

bool bounded_writes_running(void)
{
	return capture.begun && !(capture.stop && *capture.stop) &&
	       monotonic_ns() < capture.deadline;
}

static void tick_every(long period_ns)
{
	int saved = errno;

	timer_settime(capture.timer, 0, &(struct itimerspec){ { 0, period_ns }, { 0, period_ns } },
		      NULL);
	errno = saved;
}

ssize_t bounded_write(int fd, const void *data, size_t size)
{
	int64_t last_excuse = monotonic_ns();

	tick_every(TICK_NS);
	while (!capture.gave_up) {
		ssize_t done = write(fd, data, size);

		if (done >= 0 || errno != EINTR) {
			tick_every(0);
			return done;
		}
		if (bounded_writes_running())
			last_excuse = monotonic_ns();
		else if (monotonic_ns() - last_excuse >= GRACE_NS)
			capture.gave_up = true;
	}
	/* The timer ticks on, because the message about this may go into the same pipe. */
	errno = ETIMEDOUT;
	return -1;
}

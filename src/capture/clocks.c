/* Relates the kernel's clock, the recorder's and the calendar's. */
#include "capture/clocks.h"

#include <fcntl.h>
#include <time.h>

#include "base/textfile.h"
#include "base/units.h"
#include "event/wall_clock.h"

/* NTP slews both clocks alike, so they part only by steps. */
#define STEP_MIN_NS NS_PER_MS
#define READING_MAX_NS (STEP_MIN_NS / 4)
#define READING_ATTEMPTS 8

int64_t clocks_namespace_offset(void)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	struct error ignored;

	if (textfile_read(AT_FDCWD, "/proc/self/timens_offsets", &text, &ignored) < 0)
		return 0;
	char *at = strstr(text.data, "monotonic");

	if (!at)
		return 0;
	int64_t seconds = strtoll(at + strlen("monotonic"), &at, 10);

	return seconds * NS_PER_S + strtoll(at, NULL, 10);
}

/* Returns false if something always came between the two readings. */
static bool read_both(struct clock_step *now)
{
	for (int attempt = 0; attempt < READING_ATTEMPTS; attempt++) {
		struct timespec wall;

		now->time = monotonic_ns();
		clock_gettime(CLOCK_REALTIME, &wall);
		now->wall = wall.tv_sec * NS_PER_S + wall.tv_nsec;
		if (monotonic_ns() - now->time < READING_MAX_NS)
			return true;
	}
	return false;
}

void clocks_stamp_start(struct trace *trace)
{
	struct clock_step now;

	read_both(&now);
	trace->info.start = trace->info.end = now.time;
	trace->info.wall_start = now.wall;
}

void clocks_follow_wall(struct trace *trace)
{
	struct clock_step now;

	if (read_both(&now) && llabs(now.wall - trace_wall_time(trace, now.time)) >= STEP_MIN_NS)
		trace_add_clock_step(trace, now.time, now.wall);
}

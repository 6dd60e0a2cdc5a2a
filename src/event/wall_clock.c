/* Converts times by the steps of the wall clock. */
#include "event/wall_clock.h"

#include <stdio.h>
#include <time.h>

#define STEPS_MAX 65536

/* A file repeats the steps that it has told before. */
void trace_add_clock_step(struct trace *trace, int64_t time, int64_t wall)
{
	size_t count = trace->info.clock_steps.count, place = count;

	while (place && trace->info.clock_steps.items[place - 1].time >= time)
		place--;
	if (count == STEPS_MAX ||
	    (place < count && trace->info.clock_steps.items[place].time == time))
		return;
	(void)VECTOR_ADD(trace->info.clock_steps);
	struct clock_step *step = &trace->info.clock_steps.items[place];

	memmove(step + 1, step, (count - place) * sizeof(*step));
	*step = (struct clock_step){ time, wall };
	trace->facts_version++;
}

int64_t trace_wall_time(const struct trace *trace, int64_t time)
{
	const struct trace_info *info = &trace->info;
	struct clock_step base = { info->start, info->wall_start };

	for (size_t i = 0; i < info->clock_steps.count; i++) {
		if (info->clock_steps.items[i].time > time)
			break;
		base = info->clock_steps.items[i];
	}
	return wrapping_add(base.wall, wrapping_sub(time, base.time));
}

int64_t trace_time_of_wall(const struct trace *trace, int64_t wall)
{
	const struct trace_info *info = &trace->info;
	int64_t time = wrapping_add(info->start, wrapping_sub(wall, info->wall_start));

	for (size_t i = 0; i < info->clock_steps.count; i++) {
		const struct clock_step *step = &info->clock_steps.items[i];

		if (step->time <= info->start)
			continue;
		if (time < step->time)
			break;
		time = wrapping_add(step->time, MAX(wrapping_sub(wall, step->wall), 0));
	}
	return time;
}

struct unit_text wall_text(int64_t wall)
{
	int milliseconds = (int)(wall % NS_PER_S / NS_PER_MS);
	struct unit_text out = { "" };
	struct tm parts;

	if (!localtime_r(&(time_t){ wall / NS_PER_S }, &parts))
		return out;
	size_t length = strftime(out.text, sizeof(out.text), "%Y-%m-%d %H:%M:%S", &parts);

	if (milliseconds > 0)
		length += (size_t)snprintf(out.text + length, sizeof(out.text) - length, ".%03d",
					   milliseconds);
	strftime(out.text + length, sizeof(out.text) - length, " %z", &parts);
	return out;
}

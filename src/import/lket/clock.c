/* Converts stamps under the three timing methods. */
#include "import/lket/clock.h"

#include "base/units.h"

#define GUESSED_KHZ 1000000 /* for a header without a timebase, as on s390 */

void lket_clock_init(struct lket_clock *clock, const struct lket_header *header, int64_t start)
{
	int64_t khz = header->timebase_khz ? header->timebase_khz : GUESSED_KHZ;

	clock->timing = header->timing;
	clock->start = start;
	for (size_t cpu = 0; cpu < LKET_CPUS; cpu++)
		clock->cpus[cpu] = (struct lket_cpu_clock){ khz, start, .shown_stamp = start };
}

int64_t lket_clock_ns(const struct lket_clock *clock, const struct lket_head *head)
{
	const struct lket_cpu_clock *cpu = &clock->cpus[head->cpu];
	int64_t ticks = wrapping_sub(head->stamp, cpu->stamp);

	if (clock->timing == LKET_CYCLES)
		return wrapping_add(cpu->ns, (int64_t)((__int128)ticks * NS_PER_MS / cpu->khz));
	return clock->timing == LKET_SCHED_CLOCK ? ticks : (int64_t)((uint64_t)ticks * NS_PER_US);
}

int64_t lket_clock_shown_usec(const struct lket_clock *clock, const struct lket_head *head)
{
	const struct lket_cpu_clock *cpu = &clock->cpus[head->cpu];
	int64_t ticks = wrapping_sub(head->stamp, cpu->shown_stamp);

	if (clock->timing == LKET_CYCLES)
		return wrapping_add(cpu->shown_usec, ticks / cpu->khz);
	return clock->timing == LKET_SCHED_CLOCK ? ticks / NS_PER_US : ticks;
}

void lket_clock_change(struct lket_clock *clock, const struct lket_head *head, size_t file,
		       int64_t khz)
{
	struct lket_cpu_clock *cpu = &clock->cpus[head->cpu];

	if (clock->timing != LKET_CYCLES || khz <= 0)
		return;
	cpu->ns = lket_clock_ns(clock, head);
	cpu->shown_usec = lket_clock_shown_usec(clock, head);
	cpu->stamp = head->stamp;
	cpu->khz = khz;
	/* The original's slip, which its output shows if the files are not in the CPUs' order. */
	if (file < LKET_CPUS)
		clock->cpus[file].shown_stamp = head->stamp;
}

/*
 * Counts the bytes that a recording has of each disk, and sets them against the kernel's counters.
 *
 * The counters cannot be read at the very moment that capture starts or stops. So they are read
 * just before and just after each, and whatever moved in between joins the margin.
 */
#pragma once

#include "capture/devices.h"
#include "capture/diskstats.h"

enum tally_moment {
	BEFORE_START,
	AFTER_START,
	BEFORE_STOP,
	AFTER_STOP,
	TALLY_MOMENTS,
};

/* A zeroed one is of /proc/diskstats. */
struct disk_tally {
	struct words cgroups; /* or else of the io.stat in these folders, added up */
	struct diskstats readings[TALLY_MOMENTS];
	struct map queued;     /* bytes, by disk and enum disk_op */
	struct map unfinished; /* bytes of those at the end, by disk */
	struct map identities; /* by disk: what tells it from a later one with the same number */
};

void disk_tally_free(struct disk_tally *tally);
void disk_tally_read(struct disk_tally *tally, enum tally_moment moment);

void disk_tally_add(struct disk_tally *tally, uint32_t disk, unsigned op, uint32_t bytes);
void disk_tally_add_unfinished(struct disk_tally *tally, uint32_t disk, uint64_t bytes);

/* Stores a disk_check for each disk that was used. `chosen` is empty if all were recorded. */
void disk_tally_store(const struct disk_tally *tally, const struct device_list *chosen,
		      struct trace *trace);

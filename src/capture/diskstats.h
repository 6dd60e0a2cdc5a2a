/* The kernel's own counts of disk I/O: /proc/diskstats, and a cgroup's io.stat. */
#pragma once

#include "base/vector.h"

struct diskstats_line {
	uint32_t device;
	char name[32];     /* empty in an io.stat */
	uint64_t bytes[2]; /* read and written, by enum disk_op */
	uint64_t in_flight;
};

struct diskstats {
	struct diskstats_line *items;
	size_t count, capacity;
};

/* These add to the table's lines. A file that cannot be read adds none. */
void diskstats_read(struct diskstats *table);
void diskstats_read_cgroup(struct diskstats *table, const char *folder);
void diskstats_free(struct diskstats *table);

/* NULL if the device has no line. */
const struct diskstats_line *diskstats_find(const struct diskstats *table, uint32_t device);

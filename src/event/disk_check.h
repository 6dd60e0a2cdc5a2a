/*
 * A recording's totals of disk I/O beside the kernel's own counters. They are stored as facts, so
 * that any reader can tell whether the trace has all that the disks did.
 */
#pragma once

#include "event/disk_op.h"

/* Whose counters they are. The key of a fact is this, a dot and the device: "diskstats.8,0". */
#define CHECK_OF_DISKS "diskstats"
#define CHECK_OF_CGROUP "io_stat"

/* Each array is of bytes, read and then written. */
struct disk_check {
	uint64_t start[2], end[2]; /* the kernel's */
	uint64_t traced[2];        /* queued in the trace */
	uint64_t margin;           /* what may have been in flight at either end */
};

void disk_check_store(struct trace *trace, const char *source, uint64_t device,
		      const struct disk_check *check);
/* Warns of each stored total that is off by more than its margin. */
void disk_checks_warn(struct trace *trace);

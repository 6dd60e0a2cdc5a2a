/* The columns of the section `disks`: what each device did. Layers stay apart. */
#pragma once

enum disk_column {
	DISK_DEVICE,
	DISK_NAME,
	DISK_READS, /* these six are of queued I/Os */
	DISK_READ_BYTES,
	DISK_WRITES,
	DISK_WRITE_BYTES,
	DISK_DISCARDS,
	DISK_DISCARD_BYTES,
	DISK_FLUSHES, /* sent to the driver; on a layer without requests, those queued */
	DISK_ERRORS,
	DISK_UNFINISHED, /* I/Os that were open at the end or at a loss */
	DISK_MEAN,
	DISK_P99,
	DISK_LONGEST,
	DISK_TOTAL, /* of the times from queue to completion */
	DISK_REQUESTS,
	DISK_UNQUEUED, /* requests whose I/Os the trace does not show */
	DISK_QUEUED_FLUSHES,
};

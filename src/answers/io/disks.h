/* What each device did and how long it took, from `ios` and `requests`. Layers stay apart. */
#pragma once

#include "base/histogram.h"
#include "stages/pipeline.h"

/* In btt's order, with q2d added. */
enum latency_phase {
	PHASE_Q2Q,
	PHASE_Q2A,
	PHASE_Q2G,
	PHASE_G2I,
	PHASE_Q2M,
	PHASE_I2D,
	PHASE_M2D,
	PHASE_Q2D,
	PHASE_D2C, /* for each request, from its last issue; the others are for each I/O */
	PHASE_Q2C,
	LATENCY_PHASES,
};

extern const char *const latency_phase_names[LATENCY_PHASES];

struct disk {
	uint64_t device;
	/* Queued I/Os and their bytes. */
	uint64_t reads, writes, discards, read_bytes, write_bytes, discard_bytes;
	uint64_t flushes; /* sent to the driver; on a layer without requests, those queued */
	uint64_t requests, errors;
	uint64_t unfinished;                     /* I/Os that were open at the end or at a loss */
	uint64_t unqueued;                       /* requests whose I/Os the trace does not show */
	struct histogram phases[LATENCY_PHASES]; /* nanoseconds; empty if it never happened */
};

/* States its subscription on the pipeline. Without `all_phases`, only q2d, d2c and q2c are filled.
 */
struct disk_totals *disk_totals_create(struct pipeline *pipeline, struct trace *trace,
				       bool all_phases);
void disk_totals_destroy(struct disk_totals *disks);
DEFINE_AUTO(disk_totals_destroy, struct disk_totals)

/* Takes every batch, whatever else is in it. */
void disk_totals_add(struct disk_totals *disks, const struct batch *batch);
/* Call it once, at the end. In the order of their numbers. */
const struct disk *disk_totals_finish(struct disk_totals *disks, size_t *count);

/* What each device did and how long it took, from `ios` and `requests`. Layers stay apart. */
#pragma once

#include "base/histogram.h"
#include "stages/pipeline.h"

/* In btt's order, with q2d added. */
enum latency_stage {
	STAGE_Q2Q,
	STAGE_Q2A,
	STAGE_Q2G,
	STAGE_G2I,
	STAGE_Q2M,
	STAGE_I2D,
	STAGE_M2D,
	STAGE_Q2D,
	STAGE_D2C, /* for each request, from its last issue; the others are for each I/O */
	STAGE_Q2C,
	LATENCY_STAGES,
};

extern const char *const latency_stage_names[LATENCY_STAGES];

struct disk {
	uint64_t device;
	/* Queued I/Os and their bytes. */
	uint64_t reads, writes, discards, read_bytes, write_bytes, discard_bytes;
	uint64_t flushes; /* sent to the driver; on a layer without requests, those queued */
	uint64_t requests, errors;
	uint64_t unfinished;                     /* I/Os that were open at the end or at a loss */
	uint64_t unqueued;                       /* requests whose I/Os the trace does not show */
	struct histogram stages[LATENCY_STAGES]; /* nanoseconds; empty if it never happened */
};

/* States its demand on the pipeline. Without `all_stages`, only q2d, d2c and q2c are filled. */
struct disk_totals *disk_totals_create(struct pipeline *pipeline, struct trace *trace,
				       bool all_stages);
void disk_totals_destroy(struct disk_totals *disks);
DEFINE_AUTO(disk_totals_destroy, struct disk_totals)

/* Takes every batch, whatever else is in it. */
void disk_totals_add(struct disk_totals *disks, const struct batch *batch);
/* Call it once, at the end. In the order of their numbers. */
const struct disk *disk_totals_finish(struct disk_totals *disks, size_t *count);

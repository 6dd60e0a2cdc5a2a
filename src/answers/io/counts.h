/* Counts block events and their bytes by device, action and direction. */
#pragma once

#include "stages/pipeline.h"

struct count_row {
	uint64_t device;
	const char *action; /* "queue", "issue"..., "unplug_timer" */
	string_id op, rw;
	uint64_t count, bytes;
	unsigned order; /* of the action in the life of an I/O */
};

/* States its subscription on the pipeline. */
struct counts *counts_create(struct pipeline *pipeline, struct trace *trace);
void counts_destroy(struct counts *counts);
DEFINE_AUTO(counts_destroy, struct counts)

void counts_add(struct counts *counts, const struct batch *batch);
/* Call it once, at the end. By device, then in the order in which the actions happen. */
const struct count_row *counts_finish(struct counts *counts, size_t *count);

/* What the page says about block I/O beyond a summary: latency, throughput and owners. */
#pragma once

#include "answers/summary.h"
#include "export/html/rows.h"

/* States its subscription on the pipeline, and borrows the timeline. */
struct disk_rows *disk_rows_create(struct pipeline *pipeline, struct trace *trace,
				   struct timeline *timeline);
void disk_rows_destroy(struct disk_rows *disks);

void disk_rows_add(struct disk_rows *disks, const struct batch *batch);
/* Call it once, with a finished summary of the same batches. */
void disk_rows_write(struct disk_rows *disks, const struct summary *summary,
		     struct page_rows *rows);

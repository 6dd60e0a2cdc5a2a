/* What the page says about block I/O: each device's latency and throughput, owners and files. */
#pragma once

#include "analysis/pipeline.h"
#include "export/html/rows.h"

/* States its demand on the pipeline, and borrows the timeline. */
struct disk_rows *disk_rows_create(struct pipeline *pipeline, struct trace *trace,
				   struct timeline *timeline);
void disk_rows_destroy(struct disk_rows *disk_rows);

void disk_rows_add(struct disk_rows *disk_rows, const struct batch *batch);
/* Call it once. */
void disk_rows_write(struct disk_rows *disk_rows, struct page_rows *rows);

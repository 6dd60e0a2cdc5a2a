/* What the page says about block I/O beyond its tables: each device's latency and throughput. */
#pragma once

#include "export/html/rows.h"

/* States its subscription, and borrows the time axis. */
struct disk_rows *disk_rows_create(const struct answer_options *options, struct axis *axis);
void disk_rows_destroy(struct disk_rows *disks);

void disk_rows_add(struct disk_rows *disks, const struct batch *batch);
/* Call it once, with the finished answer `disks` of the same batches, which it reorders. */
void disk_rows_write(struct disk_rows *disks, struct answer *totals, struct page_rows *rows);

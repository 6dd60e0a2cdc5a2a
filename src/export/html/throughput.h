/* The bytes that each process queues on each device, over time, as `io top` charges them. */
#pragma once

#include "export/html/rows.h"

/* Borrows the time axis. */
struct throughput *throughput_create(const struct answer_options *options, struct axis *axis);
void throughput_destroy(struct throughput *throughput);

void throughput_add(struct throughput *throughput, const struct batch *batch);
void throughput_finish(struct throughput *throughput);
/* The device's total, and its busiest processes. */
void throughput_write(struct throughput *throughput, uint64_t device, struct page_rows *rows);

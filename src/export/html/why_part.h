/* The answer of `why` for the page: for the command or the main threads, and for the slow calls. */
#pragma once

#include "export/html/rows.h"

/* States its subscription, after which the pipeline leaves batches whole. */
struct why_part *why_part_create(struct pipeline *pipeline, struct trace *trace);
void why_part_destroy(struct why_part *part);

/* Takes a whole batch, and leaves in it what is selected. */
void why_part_add(struct why_part *part, struct batch *batch);
/* Call it once, with the finished list `slow_work`. */
void why_part_write(struct why_part *part, const struct answer *slow_calls, struct page_rows *rows);

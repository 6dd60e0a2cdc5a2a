/*
 * The flame graphs of a trace: time in kernel functions where they have returns, else their calls,
 * and the events that carry a stack.
 */
#pragma once

#include "export/html/rows.h"
#include "stages/pipeline.h"

/* Adds to the subscription on the events that the pipeline delivers. */
struct flames *flames_create(struct pipeline *pipeline, struct trace *trace);
void flames_destroy(struct flames *flames);

void flames_add(struct flames *flames, const struct batch *batch);
/* Call it once. */
void flames_write(struct flames *flames, struct page_rows *rows);

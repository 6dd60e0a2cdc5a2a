/* A trace as one HTML file that needs nothing else. Its size does not grow with the trace's. */
#pragma once

#include "base/output.h"
#include "stages/pipeline.h"

/*
 * Adds to the subscription, after the caller has asked for the events; of those it needs no fields.
 * The selection is that of the pipeline. The input's name may be NULL.
 */
struct page *page_create(struct trace *trace, struct pipeline *pipeline,
			 const struct selection *selection, const char *input_name);
void page_destroy(struct page *page);
DEFINE_AUTO(page_destroy, struct page)

void page_add(struct page *page, struct batch *batch);
/* Call it once. */
int page_write(struct page *page, struct output *out, struct error *err);

/* A trace as a file for Perfetto's timeline, written as the batches come. */
#pragma once

#include "stages/pipeline.h"

/* Perfetto's page has about 2 GB, and a file grows up to four times as it loads. */
#define PERFETTO_BROWSER_BYTES (UINT64_C(500) << 20)

/*
 * Adds to the subscription, after the caller has asked for the events. Appends to `out`, which the
 * caller flushes between batches. The selection is that of the pipeline.
 */
struct perfetto *perfetto_create(struct trace *trace, struct pipeline *pipeline,
				 const struct selection *selection, struct buffer *out);
void perfetto_destroy(struct perfetto *perfetto);
DEFINE_AUTO(perfetto_destroy, struct perfetto)

void perfetto_add(struct perfetto *perfetto, const struct batch *batch);
void perfetto_finish(struct perfetto *perfetto);

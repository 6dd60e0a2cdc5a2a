/*
 * --slower-than for the waits of a recording. Switches and wake-ups are made into spans, as a
 * reader would. Long spans are kept, with what their wakers did meanwhile and all that lies in a
 * slow call. The others are summed by cause.
 */
#pragma once

#include "stages/pipeline.h"

/* Takes over the pipeline's subscription, so call it before pipeline_start. */
struct condenser *condenser_create(struct pipeline *pipeline, struct trace *trace, int64_t long_ns);
void condenser_destroy(struct condenser *condenser);

/* Replaces the scheduling events in the pipeline's last batch. */
void condenser_run(struct condenser *condenser, struct batch *batch);

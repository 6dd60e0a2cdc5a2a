/* Decides when to sweep. */
#include "stages/sweep.h"

/* With a share of what survived, which keeps the cost of sweeping in step with the growth. */
#define SWEEP_STEP_BYTES (2 << 20)

int sweep_if_due(struct source *source, struct ktr_writer *writer, struct error *err)
{
	struct trace *trace = source->trace;

	if (!source->ops->keep ||
	    trace_footprint(trace) <= trace->swept_footprint * 3 / 2 + SWEEP_STEP_BYTES)
		return 0;
	if (writer && ktr_writer_flush(writer, err) < 0)
		return -1;
	source->ops->keep(source);
	trace_sweep(trace);
	return 1;
}

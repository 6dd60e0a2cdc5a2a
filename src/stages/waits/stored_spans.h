/* Spans as the events trace.span and trace.summed, and back. condenser.h decides which is which. */
#pragma once

#include "stages/waits/threads.h"

/* Each span is stored, or told of as unfinished, within this time of any moment in it. */
#define STORED_SPAN_LAG_NS (INT64_C(4) * 1000000000)
#define SUMMED_CAUSES (SUMMED_OTHER - SUMMED_RUNNING + 1)

/* Spans of one thread that follow one another. A zeroed one is empty. */
struct span_sums {
	uint64_t count, waits;
	struct span first;
	int64_t ns[SUMMED_CAUSES], longest[SUMMED_CAUSES];
	task_info_id waker;
	uint32_t device;
	string_id limit;
};

void span_sums_add(struct span_sums *sums, const struct span *span);
void span_sums_keep(struct trace *trace, const struct span_sums *sums);

/* These append an event at `time`. The second empties the sums, and stores a lone span as it is. */
void store_span(struct batch *batch, int64_t time, const struct span *span);
void store_sums(struct batch *batch, int64_t time, struct span_sums *sums);

/* The reader's side. A zeroed one is empty. */
struct stored_spans {
	struct map unfinished; /* by task, to a struct span */
};

/* Adds the spans of such an event to threads->ended. */
void stored_spans_take(struct stored_spans *stored, struct sched_threads *threads,
		       const struct batch *batch, uint32_t event);
void stored_spans_finish(struct stored_spans *stored, struct sched_threads *threads, int64_t end);
bool stored_spans_open_before(const struct stored_spans *stored, int64_t time);
void stored_spans_keep(const struct stored_spans *stored, struct trace *trace);
void stored_spans_free(struct stored_spans *stored);

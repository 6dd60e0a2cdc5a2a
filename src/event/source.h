/*
 * Where events come from: a live kernel, a .ktr file or a foreign one. A source is opened, which
 * fills in trace.info and defines the types it knows; the consumer then states its subscription on
 * the trace, starts the source, and takes batches until the end.
 */
#pragma once

#include "event/batch.h"

struct source;

struct source_ops {
	/*
	 * Appends the next events, in time order, to an empty batch. Returns 1, or 0 at the end, or
	 * -1. Damage is no error: report it with trace_damaged and deliver what is intact. Unless
	 * the source sets the watermark, it is the time of the last event.
	 */
	int (*next)(struct source *source, struct batch *batch, struct error *err);
	void (*close)(struct source *source);

	/* The rest are optional. */
	/*
	 * Defines the types that match a `system:name` glob, where there are too many to list. A
	 * file is also asked for those that have a field, as ".FIELD".
	 */
	int (*declare)(struct source *source, const char *pattern, struct error *err);
	/* The subscription is final. */
	int (*start)(struct source *source, struct error *err);
	/* Marks the names and task_infos that it holds, which allows trace_sweep between batches.
	 */
	void (*keep)(struct source *source);
};

/* The first member of each kind of source. Set `ops` and `trace`, and zero the rest. */
struct source {
	const struct source_ops *ops;
	struct trace *trace;
	bool started, ended;
	int64_t watermark;
};

/* When the gap began that a trace.lost ends. TIME_MIN if that is not known. */
static inline int64_t lost_since(const struct batch *batch, uint32_t event)
{
	struct row row = batch_row(batch, event);

	return row_has(row, LOST_SINCE) ? (int64_t)row_value(row, LOST_SINCE) : TIME_MIN;
}

int source_declare(struct source *source, const char *pattern, struct error *err);
int source_start(struct source *source, struct error *err);
/*
 * Clears the batch and fills it; it may stay empty. Starts the source if need be, and keeps the
 * trace's start, end and counts of loss. Returns 1, or 0 at the end, or -1.
 */
int source_next(struct source *source, struct batch *batch, struct error *err);
/*
 * For a consumer that needs no more events. A gap is stamped at its end, so it may still have to
 * hear of some: like source_next, but the batches hold only the gaps that began before `until`,
 * and the watermark stays. On the way it finds out whether the input is cut short.
 */
int source_next_gaps(struct source *source, int64_t until, struct batch *batch, struct error *err);
void source_close(struct source *source);
DEFINE_AUTO(source_close, struct source)

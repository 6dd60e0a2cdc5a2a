/* Merges the ring-buffer pages of all CPUs into batches in time order, with trace.lost at gaps. */
#pragma once

#include "ftrace/decoder.h"

/* What --instance calls the buffer at the top of tracefs. */
#define FTRACE_TOP_INSTANCE "top"

/* One CPU's pages, oldest first. The first member of its owner's state. */
struct ftrace_stream {
	/*
	 * Gives the next page, header included, as a read of trace_pipe_raw does. It must stay in
	 * place until the next call. Returns 1, or -1, or 0 if there is none; the stream is then
	 * asked again in each later ftrace_merge_read. Any size of page will do.
	 */
	int (*next_page)(struct ftrace_stream *stream, struct cursor *page, struct error *err);
	unsigned cpu;
	/* The rest is optional, and next_page may set it for the page that it gives. */
	bool gap;         /* records are missing before this page, whatever its flags say */
	uint64_t missing; /* how many, if that is known */
	uint32_t skip;    /* bytes of records at its start that were consumed already */
	/* Turns the buffer's clock into the trace's. */
	int64_t (*convert_time)(struct ftrace_stream *stream, uint64_t stamp);
	/* Names the page for a message on damage, such as "trace.dat at byte 4096". */
	void (*locate)(struct ftrace_stream *stream, char *text, size_t size);
};

/* The decoder and the streams outlive the merge. */
struct ftrace_merge *ftrace_merge_create(struct ftrace_decoder *decoder);
void ftrace_merge_destroy(struct ftrace_merge *merge);
DEFINE_AUTO(ftrace_merge_destroy, struct ftrace_merge)

void ftrace_merge_add(struct ftrace_merge *merge, struct ftrace_stream *stream);

/*
 * Appends the events before `*limit`. With `may_stop`, it ends once it has gone through about
 * BATCH_EVENTS records, lowers the limit to the time of the next, and returns 1. Otherwise it
 * returns 0, or -1.
 */
int ftrace_merge_read(struct ftrace_merge *merge, struct batch *batch, int64_t *limit,
		      bool may_stop, struct error *err);

/* For a file whose streams are all added: sets the trace's start to its first record's time. */
int ftrace_merge_start(struct ftrace_merge *merge, struct error *err);
/* A file's source_ops.next. */
int ftrace_merge_next(struct ftrace_merge *merge, struct batch *batch, struct error *err);

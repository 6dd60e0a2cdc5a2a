/* One blktrace file or pipe as records in time order, with what is missing before each. */
#pragma once

#include "base/input.h"
#include "base/merge.h"
#include "event/trace.h"
#include "import/blktrace/numbering.h"

/* Events that are missing just before a record. */
struct gap {
	int64_t since;
	uint32_t count; /* 0 if it is not known */
	enum {
		GAP_NONE,
		GAP_SEQUENCE,
		GAP_DAMAGE,
		GAP_AT_END, /* damage with no record after it */
	} kind;
};

struct blk_stream {
	struct input *in;
	struct trace *trace;
	/* What blk_stream_next gave. The payload is good until the next call. */
	struct blk_record record;
	struct gap gap;
	int64_t time; /* its place in the order, which for a note need not be its own time */
	struct merge_key key;
	bool has_events;

	bool named; /* like one CPU's file */
	struct cursor window;
	size_t window_size;
	int64_t last_time;
	unsigned damages;
	struct blk_numbering numbering;
	struct reorder *reorder;
};

/* `sharers` is the number of inputs, which divide the memory for reordering between them. */
void blk_stream_open(struct blk_stream *stream, struct trace *trace, struct input *in,
		     size_t sharers);
void blk_stream_close(struct blk_stream *stream);
/* The next record in the order of the file; false at the end. */
bool blk_stream_read(struct blk_stream *stream);
/* The next record in time order; false at the end. */
bool blk_stream_next(struct blk_stream *stream);
/* Whether blk_stream_next may have to wait for the other end of a pipe. */
bool blk_stream_may_wait(const struct blk_stream *stream);
/* Whether a whole record, or the end, is there within `timeout_ms`. */
bool blk_stream_is_ready(const struct blk_stream *stream, int timeout_ms);

/* How a .ktr file describes its recording, its types and its runs of events. */
#pragma once

#include "base/buffer.h"
#include "event/trace.h"

struct ktr_header {
	uint64_t version;
	uint8_t id[16];
	uint64_t first_sequence; /* of the file's first event chunk */
	int64_t start, wall_start;
	struct cursor rest; /* when read: the machine and the facts, for header_apply */
};

void header_write(struct buffer *out, const struct ktr_header *header, const struct trace *trace);
/* Of a later version's header, only `version` is read. */
bool header_read(struct cursor in, struct ktr_header *header);
/* Puts what the header says into the trace's info. */
bool header_apply(const struct ktr_header *header, struct trace *trace);

void facts_write(struct buffer *out, const struct trace *trace);
bool facts_read(struct cursor *in, struct trace *trace);

/* A type as a file has it, which may be with fewer fields than the trace's, or in another order. */
struct stored_type {
	struct event_type *type;
	unsigned field_count;
	uint8_t kinds[FIELDS_MAX], indexes[FIELDS_MAX];
	int context; /* the field with FIELD_CONTEXT, or -1 */
	uint64_t count;
};

/* The field whose value predicts the others, or -1. */
int context_field(const struct field *fields, size_t count);
void type_write(struct buffer *out, const struct event_type *type, uint64_t count);
/* Defines the type in the trace. */
bool type_read(struct cursor *in, struct trace *trace, struct stored_type *stored);

/* What one event chunk holds, or several in a row. */
struct span {
	uint64_t sequence; /* of the first; they count from 0 through the whole recording */
	uint64_t events, lost, gaps, gaps_uncounted;
	int64_t first, last; /* the least and the greatest time, if there are events */
	int64_t watermark;
	int64_t lookback; /* no call that returns here began before this time */
};

void span_write(struct buffer *out, const struct span *span);
bool span_read(struct cursor *in, struct span *span);
/* Extends a span by the one after it. */
void span_join(struct span *span, const struct span *next);

/* A span of no events. Its times are the extremes that span_join leaves out. */
static inline struct span span_empty(uint64_t sequence, int64_t watermark)
{
	return (struct span){ .sequence = sequence,
			      .first = TIME_MAX,
			      .last = TIME_MIN,
			      .watermark = watermark,
			      .lookback = TIME_MAX };
}

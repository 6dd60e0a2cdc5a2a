/* How a .ktr file describes its recording and its types. */
#pragma once

#include "base/buffer.h"
#include "event/trace.h"

struct ktr_header {
	uint64_t version;
	uint8_t id[16];
	uint64_t first_sequence; /* of the file's first event chunk */
	int64_t start, wall_start;
	struct copy_limits copy; /* when written: what it lacks, besides what the trace does */
	struct cursor rest;      /* when read: the machine and the facts, for header_apply */
};

void header_write(struct buffer *out, const struct ktr_header *header, const struct trace *trace);
/* Unless header_is_known, only `version` is read. */
bool header_read(struct cursor in, struct ktr_header *header);
bool header_is_known(const struct ktr_header *header);
/* Empty if it is not known. */
const char *header_host(const struct ktr_header *header);
/* Puts what the header says into the trace's info, with `shift` added to its times. In order. */
bool header_apply(const struct ktr_header *header, struct trace *trace, int64_t shift);

/* The facts, and the steps of the clock. */
void facts_write(struct buffer *out, const struct trace *trace);
bool facts_read(struct cursor *in, struct trace *trace, int64_t shift);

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
/* The same for all that are left. */
bool types_read(struct cursor *in, struct trace *trace);

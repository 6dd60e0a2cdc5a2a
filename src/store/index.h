/*
 * The index at the end of a .ktr file: totals, and where each stretch of time lies. It only saves
 * time. Its entries merge as the file grows, so its size is bounded.
 */
#pragma once

#include "base/input.h"
#include "store/encoder.h"

struct index_entry {
	uint64_t offset;
	struct span span;
};

/* A zeroed one is empty. */
struct index {
	VECTOR(struct index_entry) entries;
	VECTOR(uint64_t) totals; /* by type */
	uint64_t chunks, chunks_per_entry;
};

void index_add(struct index *index, uint64_t offset, const struct encoded *chunk);
/* Appends the index chunk, which will lie at `offset`, and the tail that points to it. */
void index_write(const struct index *index, struct buffer *out, uint64_t offset,
		 const struct ktr_header *header, const struct trace *trace);
/*
 * Loads a seekable file's index, and defines its types. Its copy of the header goes in
 * `header_room`. Returns false if there is no intact one.
 */
bool index_load(struct index *index, struct input *in, struct trace *trace,
		struct buffer *header_room);
/* Everything in the file. */
struct span index_span(const struct index *index);
void index_free(struct index *index);

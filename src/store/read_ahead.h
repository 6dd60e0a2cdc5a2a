/* Decodes event chunks, and unpacks the next on a second CPU while the last is being used. */
#pragma once

#include "store/decoder.h"

/* Where a chunk is. */
struct chunk_place {
	size_t part;
	uint64_t offset;
};

struct read_ahead *read_ahead_create(struct trace *trace);
void read_ahead_destroy(struct read_ahead *ahead);

/* As decoder_decode. */
bool read_ahead_decode(struct read_ahead *ahead, struct chunk_place place, const struct span *span,
		       struct cursor in, struct batch *batch);
/* How many chunks are worth beginning: none until enough has been read, or without a second CPU. */
size_t read_ahead_depth(const struct read_ahead *ahead);
/* Begins on a chunk that will probably be decoded next, after those begun. Its bytes are copied. */
void read_ahead_begin(struct read_ahead *ahead, struct chunk_place place, const struct span *span,
		      struct cursor in);

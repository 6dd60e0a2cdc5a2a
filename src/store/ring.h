/* The flight recorder's memory: the latest finished chunks, in a fixed number of bytes. */
#pragma once

#include "store/encoder.h"

#define RING_BYTES_MIN (1 << 20)

/* Takes all its memory at once. */
struct chunk_ring *chunk_ring_create(size_t bytes);
void chunk_ring_destroy(struct chunk_ring *ring);

/* Copies a chunk in, and drops the oldest to make room. Returns false if it can never fit. */
bool chunk_ring_add(struct chunk_ring *ring, const struct encoded *chunk);
/* Walks the chunks from the oldest. `*position` begins as 0. */
bool chunk_ring_next(const struct chunk_ring *ring, size_t *position, struct encoded *chunk);

struct ring_state {
	uint64_t bytes, events;  /* held */
	uint64_t first_sequence; /* of the oldest chunk held */
	int64_t dropped_until;   /* the ring has everything from this time on, or TIME_MIN */
};

const struct ring_state *chunk_ring_state(const struct chunk_ring *ring);

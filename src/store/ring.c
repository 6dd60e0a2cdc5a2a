/* Keeps chunks end to end in one block. One that does not fit before the end starts again at 0. */
#include "store/ring.h"

#include "store/chunk.h"

/* The counts follow it, and then the chunk. Its span is read from there again when it is needed. */
struct slot {
	uint32_t size; /* with all that follows, and padding */
	uint32_t count_count, chunk_size;
};

struct chunk_ring {
	char *memory;
	size_t capacity;
	/* Slots lie from `oldest` to `newest_end`, by way of `wrap` and 0 if `wrap` is set. */
	size_t oldest, newest_end, wrap;
	struct ring_state state;
};

struct chunk_ring *chunk_ring_create(size_t bytes)
{
	struct chunk_ring *ring = NEW(struct chunk_ring);

	/* Touched now, so that a machine that cannot spare it says so at the start. */
	ring->memory = memset(memory_resize(NULL, bytes, 1), 0xff, bytes);
	ring->capacity = bytes;
	ring->state.dropped_until = TIME_MIN;
	return ring;
}

void chunk_ring_destroy(struct chunk_ring *ring)
{
	free(ring->memory);
	free(ring);
}

static struct slot *slot_at(const struct chunk_ring *ring, size_t offset)
{
	return (struct slot *)(void *)(ring->memory + offset);
}

static struct encoded chunk_in(const struct slot *slot)
{
	const struct type_count *counts = (const void *)(slot + 1);
	struct encoded chunk = { .counts = counts,
				 .count_count = slot->count_count,
				 .bytes = (const char *)(counts + slot->count_count),
				 .size = slot->chunk_size };
	struct cursor body =
		cursor_over(chunk.bytes + CHUNK_FRAME_SIZE, chunk.size - CHUNK_FRAME_SIZE);

	span_read(&body, &chunk.span);
	return chunk;
}

static void drop_oldest(struct chunk_ring *ring)
{
	const struct slot *slot = slot_at(ring, ring->oldest);
	const struct span span = chunk_in(slot).span;

	ring->state.bytes -= slot->size;
	ring->state.events -= span.events - span.gaps;
	ring->state.first_sequence = span.sequence + 1;
	ring->state.dropped_until = MAX(span.watermark, ring->state.dropped_until);
	ring->oldest += slot->size;
	if (ring->oldest == ring->wrap)
		ring->oldest = ring->wrap = 0;
}

bool chunk_ring_add(struct chunk_ring *ring, const struct encoded *chunk)
{
	size_t counts_size = chunk->count_count * sizeof(*chunk->counts);
	size_t size = (sizeof(struct slot) + counts_size + chunk->size + 7) & ~(size_t)7;

	if (size > ring->capacity)
		return false;
	while (size > (ring->wrap ? ring->oldest : ring->capacity) - ring->newest_end) {
		if (ring->wrap) {
			drop_oldest(ring);
		} else {
			ring->wrap = ring->newest_end;
			ring->newest_end = 0;
		}
	}
	struct slot *slot = slot_at(ring, ring->newest_end);

	*slot = (struct slot){ (uint32_t)size, (uint32_t)chunk->count_count,
			       (uint32_t)chunk->size };
	if (counts_size)
		memcpy(slot + 1, chunk->counts, counts_size);
	memcpy((char *)(slot + 1) + counts_size, chunk->bytes, chunk->size);
	ring->newest_end += size;
	ring->state.bytes += size;
	ring->state.events += chunk->span.events - chunk->span.gaps;
	return true;
}

bool chunk_ring_next(const struct chunk_ring *ring, size_t *position, struct encoded *chunk)
{
	size_t offset = ring->oldest + *position;

	if (*position >= ring->state.bytes)
		return false;
	const struct slot *slot =
		slot_at(ring, ring->wrap && offset >= ring->wrap ? offset - ring->wrap : offset);

	*chunk = chunk_in(slot);
	*position += slot->size;
	return true;
}

const struct ring_state *chunk_ring_state(const struct chunk_ring *ring)
{
	return &ring->state;
}

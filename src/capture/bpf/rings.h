/* The reading end of the rings: hands out their records in time order. */
#pragma once

#include "base/error.h"
#include "base/merge.h"
#include "capture/bpf/settings.h"

#define PREFETCH_BYTES ((size_t)16 * CACHE_LINE)

struct ring {
	struct ring_header *header;
	const char *bytes;
	uint64_t position, head; /* read up to here; claimed up to here when last looked at */
	const struct record *next;
	struct merge_key key; /* of `next` */
	int64_t last_time;    /* of the last record that was taken */
	unsigned index;
};

struct rings {
	struct ring *all;
	unsigned count;
	struct merge order; /* of those with a record to give */
	uint64_t mask;
	uint32_t secret;
	int64_t limit; /* of the pass; lowered if a writer has not finished its record */
	void *mapping;
	size_t mapping_size;
};

/* The bytes that one ring takes in the map. */
static inline size_t ring_stride(uint32_t ring_bytes)
{
	return sizeof(struct ring_header) + ring_bytes + RECORD_MAX;
}

/* Shares a budget out among the CPUs. */
void rings_plan(uint64_t budget_bytes, struct settings *settings);
int rings_map(struct rings *rings, int map_fd, const struct settings *settings, struct error *err);
void rings_unmap(struct rings *rings);

/* Begins a pass over the records before `limit`. */
void rings_begin(struct rings *rings, int64_t limit);
/* Gives the space of all records that were taken back to the writers. */
void rings_release(struct rings *rings);

/* Sets `next`, to NULL if the ring has nothing more for this pass. */
static inline void ring_look(struct rings *rings, struct ring *ring)
{
	const struct record *record = (const void *)(ring->bytes + (ring->position & rings->mask));

	ring->next = NULL;
	if (ring->position == ring->head)
		return;
	if (UNLIKELY(__atomic_load_n(&record->seal, __ATOMIC_ACQUIRE) !=
		     record_seal(ring->position, rings->secret))) {
		rings->limit = MIN(rings->limit, ring->last_time);
		return;
	}
	/* Another core wrote these lines, so each would be a long wait. */
	__builtin_prefetch((const char *)record + PREFETCH_BYTES);
	ring->next = record;
	ring->key.time = (int64_t)record->time_ns;
}

/* The ring whose `next` is the earliest record of the pass, or NULL. */
static inline struct ring *rings_first(const struct rings *rings)
{
	struct merge_key *key = merge_first(&rings->order);

	return key && key->time < rings->limit ? CONTAINER_OF(key, struct ring, key) : NULL;
}

/* The time from which the first ring's records must wait for another ring's, or the next pass. */
static inline int64_t rings_turn_ends(const struct rings *rings)
{
	return MIN(rings->limit, merge_second_time(&rings->order));
}

/* Moves the first ring on, past a record of that time. They stay readable until rings_release(). */
static inline void rings_move_to(struct rings *rings, struct ring *first, uint64_t position,
				 int64_t last_time)
{
	first->last_time = last_time;
	first->position = position;
	ring_look(rings, first);
	merge_advance(&rings->order, first->next != NULL);
}

/* Moves on from the record that rings_first() gave. */
static inline void rings_advance(struct rings *rings, struct ring *first)
{
	rings_move_to(rings, first, first->position + first->next->size, first->key.time);
}

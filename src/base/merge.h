/*
 * Merges streams that are each in time order, such as the buffers of several CPUs. It is a binary
 * heap, all inline because its users call it for every event.
 */
#pragma once

#include "base/vector.h"

/* A stream's next record. It is a member of the stream, which CONTAINER_OF finds. */
struct merge_key {
	int64_t time;
	uint64_t tie; /* of equal times, the lower goes first */
};

/* The streams that have a record. A zeroed one is empty. */
struct merge {
	VECTOR(struct merge_key *) heap;
};

static inline bool merge_precedes(const struct merge_key *a, const struct merge_key *b)
{
	return a->time < b->time || (a->time == b->time && a->tie < b->tie);
}

static inline void merge_add(struct merge *merge, struct merge_key *key)
{
	size_t at = merge->heap.count;

	(void)VECTOR_ADD(merge->heap);
	for (; at && merge_precedes(key, merge->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		merge->heap.items[at] = merge->heap.items[(at - 1) / 2];
	merge->heap.items[at] = key;
}

/* The earliest, or NULL. */
static inline struct merge_key *merge_first(const struct merge *merge)
{
	return merge->heap.count ? merge->heap.items[0] : NULL;
}

/* The time before which the first stream stays the first. */
static inline int64_t merge_second_time(const struct merge *merge)
{
	int64_t time = INT64_MAX;

	for (size_t child = 1; child <= 2 && child < merge->heap.count; child++)
		time = MIN(time, merge->heap.items[child]->time);
	return time;
}

/* The first stream has moved on: to the record that its key now tells, or else to its end. */
static inline void merge_advance(struct merge *merge, bool has_record)
{
	struct merge_key **heap = merge->heap.items;
	struct merge_key *key = has_record ? heap[0] : heap[--merge->heap.count];
	size_t at = 0, count = merge->heap.count;

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && merge_precedes(heap[child + 1], heap[child]))
			child++;
		if (!merge_precedes(heap[child], key))
			break;
		heap[at] = heap[child];
	}
	heap[at] = key;
}

static inline void merge_free(struct merge *merge)
{
	VECTOR_FREE(merge->heap);
}

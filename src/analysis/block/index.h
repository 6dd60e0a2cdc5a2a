/*
 * Finds things in flight by a pair of integers. Nodes live inside the things, and those that share
 * a key form a ring, oldest first, so adding, removing and finding all take constant time however
 * many I/Os go to one sector.
 */
#pragma once

#include "base/language.h"

/* A zeroed one is in no index. */
struct node {
	struct node *next, *previous; /* in the ring */
	/* Only the oldest of a ring is in its bucket's chain. */
	struct node *chain, **chained_from;
	uint64_t key, subkey;
};

struct index {
	struct node **buckets;
	size_t rings;
	unsigned bits;
};

void index_init(struct index *index);
void index_free(struct index *index);
void index_grow(struct index *index);

static inline struct node **index_bucket(const struct index *index, uint64_t key, uint64_t subkey)
{
	uint64_t hash = (key ^ key >> 29 ^ subkey << 24) * UINT64_C(0x9e3779b97f4a7c15);

	return &index->buckets[hash >> (64 - index->bits)];
}

/* The oldest node with this key, or NULL. */
static inline struct node *index_find(const struct index *index, uint64_t key, uint64_t subkey)
{
	struct node *node = *index_bucket(index, key, subkey);

	while (node && (node->key != key || node->subkey != subkey))
		node = node->chain;
	return node;
}

static inline void index_chain(struct node **place, struct node *node)
{
	node->chain = *place;
	node->chained_from = place;
	if (node->chain)
		node->chain->chained_from = &node->chain;
	*place = node;
}

/* Does nothing if the node is in no index. */
static inline void index_remove(struct index *index, struct node *node)
{
	if (!node->next)
		return;
	if (node->chained_from) {
		*node->chained_from = node->chain;
		if (node->chain)
			node->chain->chained_from = node->chained_from;
		if (node->next == node)
			index->rings--;
		else
			index_chain(node->chained_from, node->next);
	}
	node->next->previous = node->previous;
	node->previous->next = node->next;
	node->next = NULL;
}

/* Adds the node, or moves it to this key. */
static inline void index_put(struct index *index, struct node *node, uint64_t key, uint64_t subkey)
{
	index_remove(index, node);
	struct node *oldest = index_find(index, key, subkey);

	*node = (struct node){ node, node, .key = key, .subkey = subkey };
	if (oldest) {
		node->next = oldest;
		node->previous = oldest->previous;
		oldest->previous = node->previous->next = node;
		return;
	}
	index_chain(index_bucket(index, key, subkey), node);
	if (UNLIKELY(++index->rings > BIT(index->bits - 1)))
		index_grow(index);
}

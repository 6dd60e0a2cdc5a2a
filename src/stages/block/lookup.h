/*
 * Finds things in flight by a pair of integers. Nodes live inside the things, and those that share
 * a key form a ring, oldest first, so adding, removing and finding all take constant time however
 * many I/Os go to one sector.
 */
#pragma once

#include "base/language.h"

/* A zeroed one is in no lookup. */
struct node {
	struct node *next, *previous; /* in the ring */
	/* Only the oldest of a ring is in its bucket's chain. */
	struct node *chain, **chained_from;
	uint64_t key, subkey;
};

struct lookup {
	struct node **buckets;
	size_t rings;
	unsigned bits;
};

void lookup_init(struct lookup *lookup);
void lookup_free(struct lookup *lookup);
void lookup_grow(struct lookup *lookup);

static inline struct node **lookup_bucket(const struct lookup *lookup, uint64_t key,
					  uint64_t subkey)
{
	uint64_t hash = (key ^ key >> 29 ^ subkey << 24) * UINT64_C(0x9e3779b97f4a7c15);

	return &lookup->buckets[hash >> (64 - lookup->bits)];
}

/* The oldest node with this key, or NULL. */
static inline struct node *lookup_find(const struct lookup *lookup, uint64_t key, uint64_t subkey)
{
	struct node *node = *lookup_bucket(lookup, key, subkey);

	while (node && (node->key != key || node->subkey != subkey))
		node = node->chain;
	return node;
}

static inline void lookup_chain(struct node **place, struct node *node)
{
	node->chain = *place;
	node->chained_from = place;
	if (node->chain)
		node->chain->chained_from = &node->chain;
	*place = node;
}

/* Does nothing if the node is in no lookup. */
static inline void lookup_remove(struct lookup *lookup, struct node *node)
{
	if (!node->next)
		return;
	if (node->chained_from) {
		*node->chained_from = node->chain;
		if (node->chain)
			node->chain->chained_from = node->chained_from;
		if (node->next == node)
			lookup->rings--;
		else
			lookup_chain(node->chained_from, node->next);
	}
	node->next->previous = node->previous;
	node->previous->next = node->next;
	node->next = NULL;
}

/* Adds the node, or moves it to this key. */
static inline void lookup_put(struct lookup *lookup, struct node *node, uint64_t key,
			      uint64_t subkey)
{
	lookup_remove(lookup, node);
	struct node *oldest = lookup_find(lookup, key, subkey);

	*node = (struct node){ node, node, .key = key, .subkey = subkey };
	if (oldest) {
		node->next = oldest;
		node->previous = oldest->previous;
		oldest->previous = node->previous->next = node;
		return;
	}
	lookup_chain(lookup_bucket(lookup, key, subkey), node);
	if (UNLIKELY(++lookup->rings > BIT(lookup->bits - 1)))
		lookup_grow(lookup);
}

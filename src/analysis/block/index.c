/* Sizes the index of things in flight. */
#include "analysis/block/index.h"

#include "base/memory.h"

void index_init(struct index *index)
{
	index->bits = 10;
	index->buckets = NEW_ARRAY(struct node *, BIT(index->bits));
}

void index_free(struct index *index)
{
	free(index->buckets);
}

void index_grow(struct index *index)
{
	AUTO(free) struct node **old = index->buckets;
	size_t count = BIT(index->bits++);

	index->buckets = NEW_ARRAY(struct node *, BIT(index->bits));
	for (size_t i = 0; i < count; i++) {
		for (struct node *node = old[i], *next; node; node = next) {
			next = node->chain;
			index_chain(index_bucket(index, node->key, node->subkey), node);
		}
	}
}

/* Sizes the table of things in flight. */
#include "stages/block/lookup.h"

#include "base/memory.h"

void lookup_init(struct lookup *lookup)
{
	lookup->bits = 10;
	lookup->buckets = NEW_ARRAY(struct node *, BIT(lookup->bits));
}

void lookup_free(struct lookup *lookup)
{
	free(lookup->buckets);
}

void lookup_grow(struct lookup *lookup)
{
	AUTO(free) struct node **old = lookup->buckets;
	size_t count = BIT(lookup->bits++);

	lookup->buckets = NEW_ARRAY(struct node *, BIT(lookup->bits));
	for (size_t i = 0; i < count; i++) {
		for (struct node *node = old[i], *next; node; node = next) {
			next = node->chain;
			lookup_chain(lookup_bucket(lookup, node->key, node->subkey), node);
		}
	}
}

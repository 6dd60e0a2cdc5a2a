/* Finds the first free track in logarithmic time: writeback may have 100,000 I/Os in flight. */
#include "export/perfetto/track_pool.h"

static void grow(struct track_pool *pool)
{
	size_t leaves = MAX(2 * pool->leaves, 2);
	int64_t *tree = NEW_ARRAY(int64_t, 2 * leaves);

	for (size_t i = 0; i < leaves; i++)
		tree[leaves + i] = i < pool->leaves ? pool->free_at[pool->leaves + i] : TIME_MIN;
	for (size_t node = leaves - 1; node; node--)
		tree[node] = MIN(tree[2 * node], tree[2 * node + 1]);
	free(pool->free_at);
	pool->free_at = tree;
	pool->leaves = leaves;
}

track_id track_pool_take(struct track_pool *pool, struct packets *packets, int64_t begin,
			 int64_t end)
{
	if (!pool->leaves || pool->free_at[1] > begin)
		grow(pool);
	int64_t *tree = pool->free_at;
	size_t leaf = 1;

	while (leaf < pool->leaves)
		leaf = 2 * leaf + (tree[2 * leaf] > begin);
	tree[leaf] = end;
	for (size_t node = leaf / 2; node; node /= 2)
		tree[node] = MIN(tree[2 * node], tree[2 * node + 1]);
	track_id *track = VECTOR_AT(pool->tracks, leaf - pool->leaves);

	if (!*track)
		*track = track_add(packets, pool->parent, pool->name, NULL);
	return *track;
}

void track_pool_free(struct track_pool *pool)
{
	VECTOR_FREE(pool->tracks);
	free(pool->free_at);
}

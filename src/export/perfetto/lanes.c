/* Finds the first free lane in logarithmic time: writeback may have 100,000 I/Os in flight. */
#include "export/perfetto/lanes.h"

static void grow(struct lanes *lanes)
{
	size_t leaves = MAX(2 * lanes->leaves, 2);
	int64_t *tree = NEW_ARRAY(int64_t, 2 * leaves);

	for (size_t i = 0; i < leaves; i++)
		tree[leaves + i] = i < lanes->leaves ? lanes->free_at[lanes->leaves + i] : TIME_MIN;
	for (size_t node = leaves - 1; node; node--)
		tree[node] = MIN(tree[2 * node], tree[2 * node + 1]);
	free(lanes->free_at);
	lanes->free_at = tree;
	lanes->leaves = leaves;
}

track_id lanes_take(struct lanes *lanes, struct packets *packets, int64_t begin, int64_t end)
{
	if (!lanes->leaves || lanes->free_at[1] > begin)
		grow(lanes);
	int64_t *tree = lanes->free_at;
	size_t leaf = 1;

	while (leaf < lanes->leaves)
		leaf = 2 * leaf + (tree[2 * leaf] > begin);
	tree[leaf] = end;
	for (size_t node = leaf / 2; node; node /= 2)
		tree[node] = MIN(tree[2 * node], tree[2 * node + 1]);
	track_id *track = VECTOR_AT(lanes->tracks, leaf - lanes->leaves);

	if (!*track)
		*track = track_add(packets, lanes->parent, lanes->name, NULL);
	return *track;
}

void lanes_free(struct lanes *lanes)
{
	VECTOR_FREE(lanes->tracks);
	free(lanes->free_at);
}

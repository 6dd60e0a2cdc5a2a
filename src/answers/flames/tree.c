/* Grows a tree of frames. */
#include "answers/flames/tree.h"

#define NODES_MAX (1 << 19)
#define DEPTH_MAX 512
#define WHOLE_STACK BIT(63) /* in a key of `children`: it leads to the end of a stack */

static node_id child_of(struct flame_tree *tree, node_id parent, string_id name, uint32_t frame)
{
	uint64_t key = (uint64_t)frame << 32 | name;
	const uint64_t *known = map_find(&tree->children, parent, key);

	if (LIKELY(known))
		return (node_id)*known;
	uint32_t depth = VECTOR_AT(tree->nodes, parent)->depth + 1;

	if (tree->nodes.count == NODES_MAX || depth > DEPTH_MAX) {
		tree->overflowed = true;
		return parent;
	}
	*map_at(&tree->children, parent, key) = tree->nodes.count;
	*VECTOR_ADD(tree->nodes) = (struct flame_node){ parent, name, frame, depth };
	return (node_id)tree->nodes.count - 1;
}

node_id flame_tree_child(struct flame_tree *tree, node_id parent, string_id name)
{
	return child_of(tree, parent, name, 0);
}

node_id flame_tree_stack(struct flame_tree *tree, const struct trace *trace, node_id parent,
			 string_id stack)
{
	if (stack == STRING_EMPTY)
		return parent;
	const uint64_t *known = map_find(&tree->children, parent, WHOLE_STACK | stack);

	if (known)
		return (node_id)*known;
	const struct stack *frames = stack_of(trace, stack);
	node_id node = parent;

	for (uint32_t i = frames->count; i--;)
		node = child_of(tree, node, stack_frame_of(trace, frames->frames[i])->name,
				tree->keeps_frames ? frames->frames[i] + 1 : 0);
	if (tree->children.count < 2 * NODES_MAX)
		*map_at(&tree->children, parent, WHOLE_STACK | stack) = node;
	return node;
}

void flame_tree_free(struct flame_tree *tree)
{
	VECTOR_FREE(tree->nodes);
	map_free(&tree->children);
}

/* A tree of frames with weights: what a flame graph shows. A zeroed one is empty. */
#pragma once

#include "event/stack.h"

typedef uint32_t node_id;

#define NODE_ROOT 0

struct flame_node {
	node_id parent;
	string_id name;
	uint32_t frame; /* its stack_frame_id + 1, in a tree that `keeps_frames`; or 0 */
	uint32_t depth;
	uint64_t own;
};

struct flame_tree {
	VECTOR(struct flame_node) nodes; /* a parent comes before its children */
	struct map children;
	bool keeps_frames; /* two places in one function stay apart */
	bool overflowed;
	uint64_t total;
};

/* These add what is new. If the tree is too large or too deep, the parent stands in. */
node_id flame_tree_child(struct flame_tree *tree, node_id parent, string_id name);
/* The node of the innermost frame of a FIELD_STACK. */
node_id flame_tree_stack(struct flame_tree *tree, const struct trace *trace, node_id parent,
			 string_id stack);

static inline void flame_tree_weigh(struct flame_tree *tree, node_id node, uint64_t weight)
{
	VECTOR_AT(tree->nodes, node)->own += weight;
	tree->total += weight;
}

void flame_tree_free(struct flame_tree *tree);

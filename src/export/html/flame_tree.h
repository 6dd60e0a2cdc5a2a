/* A tree of frames with weights: what a flame graph shows. A zeroed one is empty. */
#pragma once

#include "export/html/rows.h"

typedef uint32_t frame_id;

#define FRAME_ROOT 0

struct frame {
	frame_id parent;
	string_id name;
	uint64_t own, total;
	uint32_t depth;
};

struct flame_tree {
	VECTOR(struct frame) frames; /* a parent comes before its children */
	struct map children;
};

/* Adds the frame if it is new. If the tree is too large or too deep, the parent stands in. */
frame_id flame_tree_child(struct flame_tree *tree, frame_id parent, string_id name);

static inline void flame_tree_weigh(struct flame_tree *tree, frame_id frame, uint64_t weight)
{
	VECTOR_AT(tree->frames, frame)->own += weight;
}

/* Writes the widest frames, depth first, under the name of the graph. Call it once. */
void flame_tree_write(struct flame_tree *tree, const struct trace *trace, const char *graph,
		      struct page_rows *rows);
void flame_tree_free(struct flame_tree *tree);

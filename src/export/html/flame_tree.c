/* Grows a tree of frames, and cuts it down to what a page can show. */
#include "export/html/flame_tree.h"

#include "base/escape.h"

#define FRAMES_MAX (1 << 19)
#define DEPTH_MAX 128
#define FRAMES_SHOWN 2000
#define NAME_BYTES_MAX 128
#define GRAPH_BYTES (200 << 10)
#define FRAME_BYTES 80 /* of a row, without its name */

static const struct column graph_columns[] = {
	{ "graph", FIELD_STRING },
	{ "total", FIELD_UINT },
	{ "left_out", FIELD_UINT },
};

static const struct column frame_columns[] = {
	{ "graph", FIELD_STRING }, { "depth", FIELD_UINT }, { "name", FIELD_STRING },
	{ "total", FIELD_UINT },   { "own", FIELD_UINT },
};

frame_id flame_tree_child(struct flame_tree *tree, frame_id parent, string_id name)
{
	const uint64_t *known = map_find(&tree->children, parent, name);

	if (LIKELY(known))
		return (frame_id)*known;
	uint32_t depth = VECTOR_AT(tree->frames, parent)->depth + 1;

	if (tree->frames.count == FRAMES_MAX || depth > DEPTH_MAX)
		return parent;
	*map_at(&tree->children, parent, name) = tree->frames.count;
	*VECTOR_ADD(tree->frames) = (struct frame){ parent, name, .depth = depth };
	return (frame_id)tree->frames.count - 1;
}

struct writing {
	const struct flame_tree *tree;
	const struct trace *trace;
	const char *graph;
	struct page_rows *rows;
	const frame_id *shown;
	size_t count;
};

/* A parent is at least as wide as its child and older, so any first few form a tree. */
static int widest_first(const void *a, const void *b, void *frames)
{
	frame_id left = *(const frame_id *)a, right = *(const frame_id *)b;
	int order = COMPARE(((struct frame *)frames)[right].total,
			    ((struct frame *)frames)[left].total);

	return order ? order : COMPARE(left, right);
}

static void write_children(const struct writing *writing, frame_id parent)
{
	for (size_t i = 0; i < writing->count; i++) {
		const struct frame *frame = &writing->tree->frames.items[writing->shown[i]];

		if (frame->parent != parent)
			continue;
		struct cell name = cell_name(writing->trace, frame->name);

		name.present = true;
		name.text.length = MIN(name.text.length, NAME_BYTES_MAX);
		PAGE_ROW(writing->rows, "frames", frame_columns, cell_string(writing->graph),
			 cell_number(frame->depth - 1), name, cell_number(frame->total),
			 cell_number(frame->own));
		write_children(writing, writing->shown[i]);
	}
}

static size_t frames_that_fit(const struct flame_tree *tree, const struct trace *trace,
			      const frame_id *widest, size_t count)
{
	AUTO_VALUE(buffer_free) struct buffer names = { 0 };
	size_t fit = 0;

	for (; fit < MIN(count, FRAMES_SHOWN) && names.size + fit * FRAME_BYTES < GRAPH_BYTES;
	     fit++) {
		const struct string *name =
			trace_string(trace, tree->frames.items[widest[fit]].name);

		escape_json(&names, name->text, MIN(name->length, NAME_BYTES_MAX));
	}
	return fit;
}

void flame_tree_write(struct flame_tree *tree, const struct trace *trace, const char *graph,
		      struct page_rows *rows)
{
	struct frame *frames = tree->frames.items;
	AUTO(free) frame_id *shown = NEW_ARRAY(frame_id, tree->frames.count + 1);
	size_t count = 0;

	for (size_t id = tree->frames.count; id-- > 1;) {
		frames[id].total += frames[id].own;
		frames[frames[id].parent].total += frames[id].total;
		if (frames[id].total)
			shown[count++] = (frame_id)id;
	}
	if (!count)
		return;
	qsort_r(shown, count, sizeof(*shown), widest_first, frames);
	const struct writing writing = { tree, trace, graph,
					 rows, shown, frames_that_fit(tree, trace, shown, count) };

	PAGE_ROW(rows, "flames", graph_columns, cell_string(graph),
		 cell_number(frames[FRAME_ROOT].total + frames[FRAME_ROOT].own),
		 cell_number(count - writing.count));
	write_children(&writing, FRAME_ROOT);
}

void flame_tree_free(struct flame_tree *tree)
{
	VECTOR_FREE(tree->frames);
	map_free(&tree->children);
}

/* Chooses the frames that there is room for. */
#include "export/html/flame_rows.h"

#include "base/escape.h"
#include "event/wakeup.h"

#define FRAMES_SHOWN 2000
#define NAME_BYTES_MAX 128
#define GRAPH_BYTES (160 << 10)
#define FRAME_BYTES 80 /* of a row, without its name */

static const char *const graph_names[FLAME_GRAPHS] = {
	[FLAME_WAITS] = "waits",          [FLAME_FUNCTION_TIME] = "time",
	[FLAME_CALL_TIME] = "call_time",  [FLAME_EVENT_TIME] = "stack_time",
	[FLAME_FUNCTION_CALLS] = "calls", [FLAME_EVENTS] = "stacks",
};

static const struct column graph_columns[] = {
	{ "graph", FIELD_STRING },
	{ "total", FIELD_UINT },
	{ "left_out", FIELD_UINT },
};

static const struct column frame_columns[] = {
	{ "graph", FIELD_STRING }, { "depth", FIELD_UINT }, { "name", FIELD_STRING },
	{ "total", FIELD_UINT },   { "own", FIELD_UINT },
};

static bool calls_have_user_stacks(const struct trace *trace)
{
	return type_field(trace_type(trace, EVENT_SYSCALL_ENTRY), "user_stack") >= 0 ||
	       type_field(trace_type(trace, EVENT_SYSCALL_RETURN), "user_stack") >= 0;
}

struct flames *page_flames_create(struct pipeline *pipeline, struct trace *trace)
{
	struct flame_options options = { BIT(FLAME_GRAPHS) - 1 };

	/* Without stacks it would only repeat the table of calls. */
	if (!calls_have_user_stacks(trace) || !pipeline_delivers(pipeline, RESULT_SYSCALLS))
		options.graphs &= ~BIT(FLAME_CALL_TIME);
	if (trace->info.surveyed ? !trace_has_scheduling(trace)
				 : !pipeline_delivers(pipeline, EVENT_SCHED_SWITCH))
		options.graphs &= ~BIT(FLAME_WAITS);
	return flames_create(pipeline, trace, options);
}

struct writing {
	const struct flame_node *nodes;
	const struct trace *trace;
	const char *graph;
	struct page_rows *rows;
	uint64_t *totals; /* of each node, with all below it */
	node_id *shown;
	size_t count;
};

/* A parent is at least as wide as its child and older, so any first few form a tree. */
static int widest_first(const void *a, const void *b, void *context)
{
	const uint64_t *totals = context;
	node_id left = *(const node_id *)a, right = *(const node_id *)b;

	return totals[left] != totals[right] ? COMPARE(totals[right], totals[left])
					     : COMPARE(left, right);
}

static struct cell name_of(const struct writing *writing, node_id node)
{
	struct cell name = cell_name(writing->trace, writing->nodes[node].name);

	name.text.length = MIN(name.text.length, NAME_BYTES_MAX);
	return name.present ? name : cell_string("[unknown]");
}

static void write_children(const struct writing *writing, node_id parent)
{
	for (size_t i = 0; i < writing->count; i++) {
		node_id id = writing->shown[i];
		const struct flame_node *node = &writing->nodes[id];

		if (node->parent != parent)
			continue;
		PAGE_ROW(writing->rows, "frames", frame_columns, cell_string(writing->graph),
			 cell_number(node->depth - 1), name_of(writing, id),
			 cell_number(writing->totals[id]), cell_number(node->own));
		write_children(writing, id);
	}
}

static size_t frames_that_fit(const struct writing *writing, size_t count)
{
	AUTO_VALUE(buffer_free) struct buffer names = { 0 };
	size_t fit = 0;

	for (; fit < MIN(count, FRAMES_SHOWN) && names.size + fit * FRAME_BYTES < GRAPH_BYTES;
	     fit++) {
		struct text name = name_of(writing, writing->shown[fit]).text;

		escape_json(&names, name.data, name.length);
	}
	return fit;
}

static void write_graph(const struct flame_tree *tree, const struct trace *trace, const char *graph,
			struct page_rows *rows)
{
	AUTO(free) uint64_t *totals = NEW_ARRAY(uint64_t, tree->nodes.count);
	AUTO(free) node_id *shown = NEW_ARRAY(node_id, tree->nodes.count);
	struct writing writing = { tree->nodes.items, trace, graph, rows, totals, shown };
	size_t count = 0;

	for (size_t id = tree->nodes.count; id-- > 1;) {
		totals[id] += writing.nodes[id].own;
		totals[writing.nodes[id].parent] += totals[id];
		if (totals[id])
			shown[count++] = (node_id)id;
	}
	qsort_r(shown, count, sizeof(*shown), widest_first, totals);
	writing.count = frames_that_fit(&writing, count);
	PAGE_ROW(rows, "flames", graph_columns, cell_string(graph), cell_number(tree->total),
		 cell_number(count - writing.count));
	write_children(&writing, NODE_ROOT);
}

void page_flames_write(struct flames *flames, const struct trace *trace, struct page_rows *rows)
{
	flames_finish(flames);
	for (enum flame_graph graph = 0; graph < FLAME_GRAPHS; graph++)
		if (flames_tree(flames, graph)->total)
			write_graph(flames_tree(flames, graph), trace, graph_names[graph], rows);
}

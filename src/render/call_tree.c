/*
 * Lays calls out like C: "name(args) {" and "} name = ret", or one line for a call with nothing
 * inside it. In front stand the duration, and "irq" or "soft" for a call in an interrupt.
 */
#include "render/call_tree.h"

#include "base/digits.h"
#include "base/units.h"

#define DURATION_WIDTH 8
#define INDENT_MAX 64

struct call_tree {
	struct event_lines *lines;
	struct style style;
	bool has_returns;
	/* For each task, the interrupt flags of its open calls, two bits a level. */
	VECTOR(unsigned __int128) contexts;

	struct buffer held;
	size_t held_duration_at;
	int64_t held_time;
	task_info_id held_task_info;
	uint64_t held_depth;
};

void call_tree_want(struct trace *trace)
{
	if (!trace_type(trace, EVENT_FUNC_ENTRY)->wanted)
		return;
	trace_want(trace, EVENT_FUNC_ENTRY, BIT(FUNC_ENTRY_DEPTH));
	trace_want(trace, EVENT_FUNC_RETURN,
		   BIT(FUNC_RETURN_DEPTH) | BIT(FUNC_ENTRY_TIME) | BIT(FUNC_DURATION));
}

struct call_tree *call_tree_create(struct event_lines *lines, const struct style *style)
{
	struct call_tree *tree = NEW(struct call_tree);

	tree->lines = lines;
	tree->style = *style;
	tree->has_returns = trace_type(style->trace, EVENT_FUNC_RETURN)->total;
	return tree;
}

void call_tree_destroy(struct call_tree *tree)
{
	VECTOR_FREE(tree->contexts);
	buffer_free(&tree->held);
	free(tree);
}

static void release_held(struct call_tree *tree, struct buffer *out, const char *ending)
{
	if (!tree->held.size)
		return;
	buffer_add(out, tree->held.data, tree->held.size);
	buffer_add_string(out, ending);
	tree->held.size = 0;
}

void call_tree_finish(struct call_tree *tree, struct buffer *out)
{
	release_held(tree, out, tree->has_returns ? " {\n" : "\n");
}

/* 0 in a task, 1 in a hard interrupt, 2 in a softirq. A return has its entry's. */
static unsigned context_of(struct call_tree *tree, const struct batch *batch, uint32_t event,
			   uint64_t depth)
{
	unsigned __int128 *levels = VECTOR_AT(
		tree->contexts, trace_task_info(batch->trace, batch->task_info[event])->slot);
	unsigned shift = 2 * (unsigned)(depth % INDENT_MAX);

	if (batch->type[event] == EVENT_FUNC_ENTRY) {
		uint64_t flags = row_get(batch_row(batch, event), FUNC_FLAGS);
		unsigned __int128 context = flags & FUNC_IN_HARDIRQ   ? 1
					    : flags & FUNC_IN_SOFTIRQ ? 2
								      : 0;

		*levels = (*levels & ~((unsigned __int128)3 << shift)) | context << shift;
	}
	return (unsigned)(*levels >> shift) & 3;
}

/* Returns where the duration goes. */
static size_t add_margin(struct call_tree *tree, struct buffer *out, const struct batch *batch,
			 uint32_t event, uint64_t depth)
{
	static const char *const marks[] = { "      | ", " irq  | ", " soft | " };

	event_lines_add_start(tree->lines, out, batch, event);
	size_t duration_at = out->size;

	buffer_add_repeated(out, ' ', DURATION_WIDTH);
	buffer_add_string(out, marks[context_of(tree, batch, event, depth)]);
	buffer_add_repeated(out, ' ', 2 * MIN(depth, INDENT_MAX));
	return duration_at;
}

static void add_field(struct call_tree *tree, struct buffer *out, const struct batch *batch,
		      uint32_t event, unsigned field)
{
	struct row row = batch_row(batch, event);

	if (row_has(row, field))
		add_value(out, &tree->style, batch,
			  &trace_type(batch->trace, batch->type[event])->fields[field],
			  row_value(row, field));
}

static void hold_entry(struct call_tree *tree, const struct batch *batch, uint32_t event)
{
	uint64_t depth = row_get(batch_row(batch, event), FUNC_ENTRY_DEPTH);

	tree->held_time = batch->time[event];
	tree->held_task_info = batch->task_info[event];
	tree->held_depth = depth;
	tree->held_duration_at =
		add_margin(tree, &tree->held, batch, event, tree->has_returns ? depth : 0);
	add_field(tree, &tree->held, batch, event, FUNC_FUNCTION);
	buffer_add_char(&tree->held, '(');
	add_field(tree, &tree->held, batch, event, FUNC_ARGS_TEXT);
	buffer_add_char(&tree->held, ')');
}

static void add_return(struct call_tree *tree, struct buffer *out, const struct batch *batch,
		       uint32_t event)
{
	struct row row = batch_row(batch, event);
	int64_t entry_time = (int64_t)row_get(row, FUNC_ENTRY_TIME);
	uint64_t depth = row_get(row, FUNC_RETURN_DEPTH);
	bool paired = row_has(row, FUNC_ENTRY_TIME);
	size_t duration_at = out->size + tree->held_duration_at;

	if (tree->held.size && paired && tree->held_task_info == batch->task_info[event] &&
	    tree->held_time == entry_time && tree->held_depth == depth) {
		release_held(tree, out, "");
	} else {
		call_tree_finish(tree, out);
		duration_at = add_margin(tree, out, batch, event, depth);
		buffer_add_string(out, "} ");
		add_field(tree, out, batch, event, FUNC_FUNCTION);
	}
	if (paired || row_has(row, FUNC_DURATION)) {
		struct unit_text duration = duration_text(
			row_has(row, FUNC_DURATION) ? (int64_t)row_value(row, FUNC_DURATION)
						    : wrapping_sub(batch->time[event], entry_time));
		size_t length = MIN(strlen(duration.text), DURATION_WIDTH);

		memcpy(out->data + duration_at + DURATION_WIDTH - length, duration.text, length);
	}
	if (row_has(row, FUNC_RET))
		buffer_add_string(out, " = ");
	add_field(tree, out, batch, event, FUNC_RET);
	buffer_add_char(out, '\n');
}

void call_tree_add(struct call_tree *tree, struct buffer *out, const struct batch *batch,
		   uint32_t first, uint32_t end)
{
	tree->has_returns |= batch_has(batch, EVENT_FUNC_RETURN);
	for (uint32_t event = first; event < end; event++) {
		if (batch->type[event] == EVENT_FUNC_RETURN) {
			add_return(tree, out, batch, event);
			continue;
		}
		call_tree_finish(tree, out);
		if (batch->type[event] == EVENT_FUNC_ENTRY)
			hold_entry(tree, batch, event);
		else
			event_lines_add(tree->lines, out, batch, event, event + 1);
	}
}

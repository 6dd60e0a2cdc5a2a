/* Text lines in which kernel functions are indented as a call tree. */
#pragma once

#include "render/event_lines.h"

/* Adds the depths and entry times to the subscription. */
void call_tree_want(struct trace *trace);
/* Borrows `lines`. */
struct call_tree *call_tree_create(struct event_lines *lines, const struct style *style);
void call_tree_destroy(struct call_tree *tree);
DEFINE_AUTO(call_tree_destroy, struct call_tree)

/* An entry's line is held back until the next event, which may be its own return. */
void call_tree_add(struct call_tree *tree, struct buffer *out, const struct batch *batch,
		   uint32_t first, uint32_t end);
void call_tree_finish(struct call_tree *tree, struct buffer *out);

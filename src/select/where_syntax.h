/* The language of --where and --when, parsed into a tree. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#define WHERE_DEPTH_MAX 64
#define WHERE_NODES_MAX 4096

enum where_op {
	WHERE_AND,
	WHERE_OR,
	WHERE_NOT,
	/* The rest are tests of one field. The parser writes `!=` and `!~` as `not` of these. */
	WHERE_EQUAL,
	WHERE_LESS,
	WHERE_LESS_EQUAL,
	WHERE_GREATER,
	WHERE_GREATER_EQUAL,
	WHERE_GLOB,
	WHERE_NULL,
};

struct where_node {
	enum where_op op;
	uint32_t left, right; /* nodes; `not` has only the left */
	char *event;          /* the "ios" of "ios.q2c", or NULL */
	char *field;
	char *value; /* as written, without its quotes */
};

/* A node comes after its operands, so the last is the root. */
struct where_tree {
	VECTOR(struct where_node) nodes;
};

int where_parse(struct where_tree *tree, const char *text, struct error *err);
void where_tree_free(struct where_tree *tree);

static inline bool where_is_test(const struct where_node *node)
{
	return node->op >= WHERE_EQUAL;
}

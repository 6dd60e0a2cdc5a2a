/*
 * Parses a condition:
 *
 *   any  = all { "or" all }         all = one { "and" one }
 *   one  = "not" one | "(" any ")" | NAME OPERATOR VALUE | NAME "is" ["not"] "null"
 *        | NAME ["not"] "in" "(" VALUE { "," VALUE } ")"
 */
#include "select/where_syntax.h"

#include <ctype.h>
#include <string.h>

#include "base/buffer.h"

struct parser {
	struct where_tree *tree;
	const char *at;
	unsigned depth;
	bool in_list;
	struct error *err;
};

/* Longer spellings come before their prefixes. */
static const struct {
	const char *text;
	enum where_op op;
	bool negated;
} operators[] = {
	{ "==", WHERE_EQUAL },      { "!=", WHERE_EQUAL, true },   { "<>", WHERE_EQUAL, true },
	{ "<=", WHERE_LESS_EQUAL }, { ">=", WHERE_GREATER_EQUAL }, { "=~", WHERE_GLOB },
	{ "!~", WHERE_GLOB, true }, { "<", WHERE_LESS },           { ">", WHERE_GREATER },
	{ "=", WHERE_EQUAL },       { "~", WHERE_GLOB },           { "glob", WHERE_GLOB },
};

static bool is_name_char(char byte)
{
	return isalnum((unsigned char)byte) || (byte && strchr("_.:-", byte));
}

static void skip_space(struct parser *parser)
{
	while (isspace((unsigned char)*parser->at))
		parser->at++;
}

static bool accept(struct parser *parser, const char *token)
{
	size_t length = strlen(token);

	skip_space(parser);
	if (strncasecmp(parser->at, token, length) != 0 ||
	    (isalpha((unsigned char)*token) && is_name_char(parser->at[length])))
		return false;
	parser->at += length;
	return true;
}

static int expected(struct parser *parser, const char *what)
{
	skip_space(parser);
	if (!*parser->at)
		return error_usage(parser->err, "expected %s at the end", what);
	return error_usage(parser->err, "expected %s at '%.40s'", what, parser->at);
}

/* These return the number of a node, or -1. */
static int add_node(struct parser *parser, enum where_op op, int left, int right)
{
	if (left < 0 || right < 0)
		return -1;
	if (parser->tree->nodes.count >= WHERE_NODES_MAX)
		return error_usage(parser->err, "it has more than %d parts", WHERE_NODES_MAX);
	*VECTOR_ADD(parser->tree->nodes) =
		(struct where_node){ op, (uint32_t)left, (uint32_t)right };
	return (int)parser->tree->nodes.count - 1;
}

static int negate_if(struct parser *parser, bool negated, int node)
{
	return negated ? add_node(parser, WHERE_NOT, node, 0) : node;
}

/* Only the quote and the backslash are escaped, so that a glob's own escapes pass through. */
static char *parse_value(struct parser *parser)
{
	AUTO_VALUE(buffer_free) struct buffer value = { 0 };

	skip_space(parser);
	char quote = *parser->at;

	if (quote != '"' && quote != '\'') {
		size_t length = strcspn(parser->at, " \t\r\n()&|=<>,");

		/* Outside a list, a comma joins digits, as in a device's number. */
		if (length && isdigit((unsigned char)parser->at[0]) && !parser->in_list &&
		    parser->at[length] == ',' && isdigit((unsigned char)parser->at[length + 1]))
			length += 1 + strspn(parser->at + length + 1, "0123456789");
		if (!length) {
			expected(parser, "a value");
			return NULL;
		}
		parser->at += length;
		return memory_copy_text(parser->at - length, length);
	}
	for (parser->at++; *parser->at != quote; parser->at++) {
		if (!*parser->at) {
			expected(parser, "a closing quote");
			return NULL;
		}
		parser->at +=
			*parser->at == '\\' && (parser->at[1] == quote || parser->at[1] == '\\');
		buffer_add_char(&value, *parser->at);
	}
	parser->at++;
	return memory_copy_text(value.data, value.size);
}

static int parse_operand(struct parser *parser, const char *name, enum where_op op)
{
	AUTO(free) char *value = op == WHERE_NULL ? memory_copy_string("") : parse_value(parser);
	int index = value ? add_node(parser, op, 0, 0) : -1;
	const char *dot = strrchr(name, '.');

	if (index < 0)
		return -1;
	struct where_node *node = &parser->tree->nodes.items[index];

	node->event = dot ? memory_copy_text(name, (size_t)(dot - name)) : NULL;
	node->field = memory_copy_string(dot ? dot + 1 : name);
	node->value = TAKE(value);
	return index;
}

static int parse_list(struct parser *parser, const char *name)
{
	if (!accept(parser, "("))
		return expected(parser, "'('");
	parser->in_list = true;
	int node = parse_operand(parser, name, WHERE_EQUAL);

	while (node >= 0 && accept(parser, ","))
		node = add_node(parser, WHERE_OR, node, parse_operand(parser, name, WHERE_EQUAL));
	parser->in_list = false;
	return node < 0 || accept(parser, ")") ? node : expected(parser, "',' or ')'");
}

static int parse_test(struct parser *parser)
{
	size_t length = 0;

	skip_space(parser);
	while (is_name_char(parser->at[length]))
		length++;
	if (!length)
		return expected(parser, "a field's name");
	AUTO(free) char *name = memory_copy_text(parser->at, length);

	parser->at += length;
	for (size_t i = 0; i < ARRAY_COUNT(operators); i++)
		if (accept(parser, operators[i].text))
			return negate_if(parser, operators[i].negated,
					 parse_operand(parser, name, operators[i].op));
	bool is = accept(parser, "is"), negated = accept(parser, "not");

	if (is && !accept(parser, "null"))
		return expected(parser, "'null'");
	if (!is && !accept(parser, "in"))
		return expected(parser, "one of == != < <= > >= ~ !~ in is");
	return negate_if(parser, negated,
			 is ? parse_operand(parser, name, WHERE_NULL) : parse_list(parser, name));
}

static int parse_any(struct parser *parser);

static int parse_one(struct parser *parser)
{
	int node;

	if (++parser->depth > WHERE_DEPTH_MAX)
		return error_usage(parser->err, "it is nested more than %d deep", WHERE_DEPTH_MAX);
	if (accept(parser, "not") || accept(parser, "!")) {
		node = negate_if(parser, true, parse_one(parser));
	} else if (accept(parser, "(")) {
		node = parse_any(parser);
		if (node >= 0 && !accept(parser, ")"))
			return expected(parser, "')'");
	} else {
		node = parse_test(parser);
	}
	parser->depth--;
	return node;
}

static int parse_all(struct parser *parser)
{
	int node = parse_one(parser);

	while (node >= 0 && (accept(parser, "and") || accept(parser, "&&")))
		node = add_node(parser, WHERE_AND, node, parse_one(parser));
	return node;
}

static int parse_any(struct parser *parser)
{
	int node = parse_all(parser);

	while (node >= 0 && (accept(parser, "or") || accept(parser, "||")))
		node = add_node(parser, WHERE_OR, node, parse_all(parser));
	return node;
}

int where_parse(struct where_tree *tree, const char *text, struct error *err)
{
	struct parser parser = { .tree = tree, .at = text, .err = err };

	if (parse_any(&parser) < 0)
		return -1;
	skip_space(&parser);
	return *parser.at ? expected(&parser, "'and' or 'or'") : 0;
}

void where_tree_free(struct where_tree *tree)
{
	for (size_t i = 0; i < tree->nodes.count; i++) {
		free(tree->nodes.items[i].event);
		free(tree->nodes.items[i].field);
		free(tree->nodes.items[i].value);
	}
	VECTOR_FREE(tree->nodes);
}

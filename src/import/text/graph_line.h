/*
 * One line of the function_graph tracer. Every column is optional:
 *
 *	  360.774522 |   1)    sh-4802     |  d..2. | + 15.369 us   |    }
 *
 * trace-cmd prints the last two after the usual head.
 */
#pragma once

#include "ftrace/line_head.h"

enum graph_step {
	GRAPH_ENTRY,
	GRAPH_LEAF, /* an entry and its return */
	GRAPH_RETURN,
	GRAPH_COMMENT, /* another event, which is in the head's `body` */
	GRAPH_SWITCH,  /* the CPU turns from the head's task to `next` */
	GRAPH_MARK,    /* a rule, or an arrow for an interrupt */
};

struct graph_line {
	enum graph_step step;
	struct line_head head, next;
	bool has_time, has_task, has_duration, has_result;
	unsigned bars;
	int64_t duration;
	uint64_t result;
	struct cursor function, caller; /* either may be empty */
};

/* The kernel's own line. */
bool graph_line_parse(struct cursor text, struct graph_line *line);
/* What follows trace-cmd's "funcgraph_entry:" or "funcgraph_exit:". */
bool graph_line_parse_report(const struct line_head *head, struct cursor text,
			     struct graph_line *line);

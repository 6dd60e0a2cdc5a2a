/*
 * The text of the kernel's `trace` file, of `trace-cmd report` and of `perf script`, for the files
 * that read it. ftrace_text.c takes each line's head off, and hands on the rest:
 *
 *	tracepoints.c    rebuilds a record, which the decoder maps as it does a trace.dat's
 *	functions.c      adds func.entry and func.return itself, as the text has names for addresses
 *	stacks.c         gathers the lines of a stack, and gives it to its event
 */
#pragma once

#include "event/stack.h"
#include "import/text/graph_line.h"
#include "import/text/reader.h"
#include "import/text/tracepoints.h"

/* A return that the line of its entry told of, and whose time has yet to come. */
struct text_return {
	int64_t time, duration;
	uint64_t result;
	string_id function;
	task_info_id task_info;
	uint16_t cpu;
	bool has_duration, has_result;
};

/* A closing brace seldom has a name, so the open calls of each task are kept. */
struct open_call {
	string_id function;
	int64_t time;
};

struct open_calls {
	VECTOR(struct open_call) calls;
};

/* Whom a CPU runs, for a graph whose lines do not say. */
struct graph_cpu {
	task_info_id task_info;
};

struct text_functions {
	VECTOR(struct text_return) returns; /* at most one for each CPU */
	VECTOR(struct open_calls) by_slot;
	VECTOR(struct graph_cpu) cpus;
	int64_t clock; /* for a graph without times */
	bool has_bars; /* or a column for the CPU */
	bool said_timeless;
};

struct last_event {
	uint32_t batch_number, index; /* the index is NO_EVENT if it was not wanted */
	int32_t tid;
};

struct text_stacks {
	VECTOR(struct last_event) last_events; /* by CPU and context */
	VECTOR(stack_frame_id) frames;
	uint32_t batch_number;
	/* The stack being gathered. */
	enum {
		STACK_NONE,
		STACK_KERNEL,
		STACK_USER,
		STACK_CALLCHAIN, /* perf's, which may follow any event */
	} kind;
	struct line_head head;
	task_info_id task_info;
	bool cut;
};

struct ftrace_text {
	struct text_reader reader;
	struct trace *trace;
	struct tasks *tasks;
	struct symbols *symbols;
	struct ftrace_decoder *decoder;
	struct text_records *records;
	struct text_tracepoints *tracepoints;
	struct text_functions functions;
	struct text_stacks stacks;
	char tracer[32]; /* from the header, or empty */
	bool is_graph;   /* so a line needs no bar to be a graph's */
	bool names_told; /* the text has forks, execs or renames, which know better than a head */
	bool surveyed_all, saw_dump_mark;
	uint64_t entries, entries_in_header;
};

/* ftrace_text.c */
/* Takes in the name and the thread group of the head's task. */
task_info_id text_task(struct ftrace_text *self, const struct line_head *head);

/* functions.c */
/* The function tracer's "name <-caller". Returns false if the text is no such thing. */
bool text_parse_call(struct cursor text, bool may_lack_caller, struct graph_line *line);
void text_add_call(struct ftrace_text *self, const struct graph_line *line, struct batch *batch);
/* A graph's first switch on a CPU tells whose the lines before it are. */
void text_foresee_switch(struct ftrace_text *self, const struct graph_line *line);
void text_add_switch(struct ftrace_text *self, const struct graph_line *line);
/* Gives the line's head the time and the task that it lacks, as far as they are known. */
task_info_id text_complete_graph_head(struct ftrace_text *self, struct graph_line *line);
void text_add_graph_step(struct ftrace_text *self, const struct graph_line *line,
			 task_info_id task_info, struct batch *batch);
/* Adds the returns that come before an event on this CPU at this time. */
void text_release_returns(struct ftrace_text *self, unsigned cpu, int64_t time,
			  struct batch *batch);
void text_forget_calls(struct text_functions *functions);
void text_functions_free(struct text_functions *functions);

/* stacks.c */
/* After a line's events, of which the batch had `before`. */
void text_note_event(struct ftrace_text *self, const struct line_head *head,
		     const struct batch *batch, uint32_t before);
/* Whether the body of a line announces a stack, and which kind. */
bool text_is_stack_head(struct cursor body, bool *of_user);
void text_begin_stack(struct ftrace_text *self, const struct line_head *head, bool of_user);
bool text_is_frame(const struct text_stacks *stacks, struct cursor line);
void text_add_frame(struct ftrace_text *self, struct cursor line);
void text_end_stack(struct ftrace_text *self, struct batch *batch);

/* Tells the kinds of line apart, names their tasks, and reads what a header says. */
#include "import/text/ftrace_text.h"

#include <stdio.h>

#include "base/scan.h"
#include "base/units.h"
#include "import/text/machine.h"
#include "select/patterns.h"

/* What follows a line's head. */
struct body {
	enum {
		BODY_RECORD,
		BODY_CALL,
		BODY_GRAPH,
		BODY_STACK,
		BODY_LOSS,
	} kind;
	struct cursor name; /* of a record's event */
	uint32_t format;
	uint64_t lost;
	bool of_user;
	struct graph_line graph;
	struct text_values values;
};

static struct ftrace_text *text_of(struct text_reader *reader)
{
	return CONTAINER_OF(reader, struct ftrace_text, reader);
}

static bool is_graph_step(const struct graph_line *line)
{
	return line->step == GRAPH_ENTRY || line->step == GRAPH_LEAF || line->step == GRAPH_RETURN;
}

static bool is_event(struct cursor line)
{
	struct line_head head;
	struct graph_line graph;

	if (line_head_parse(line, &head) || scan_equals(line, "# tracer: function_graph"))
		return true;
	return graph_line_parse(line, &graph) && is_graph_step(&graph) && graph.bars &&
	       (graph.has_duration || graph.head.cpu != CPU_UNKNOWN);
}

/* A time and its colon; a task and its CPU; or a graph's CPU or duration, and a bar. */
static bool resembles_event(struct cursor line)
{
	struct cursor rest = line;
	uint64_t number;

	scan_blanks(&rest);
	if (scan_uint(&rest, &number) && scan_text(&rest, ") ") &&
	    (scan_past(&rest, " |") || scan_starts(rest, "  ")))
		return true;
	for (const uint8_t *at = line.at + 1; cursor_left(&line) && at < line.end; at++) {
		rest = (struct cursor){ at, line.end };
		if (is_digit(at[-1]) || !scan_uint(&rest, &number))
			continue;
		if (at[-1] == '.' && rest.at - at >= 6 &&
		    (scan_starts(rest, ": ") || scan_starts(rest, " |")))
			return true;
		if (at[-1] == '.' && scan_text(&rest, " us ") && scan_past(&rest, "|"))
			return true;
		if (scan_text(&rest, "us") && cursor_skip(&rest, 1) && scan_starts(rest, ": "))
			return true;
		rest = (struct cursor){ at, line.end };
		if (at[-1] == '-' && scan_uint(&rest, &number) && scan_blanks(&rest) &&
		    scan_char(&rest, '[') && is_digit(scan_peek(&rest)))
			return true;
	}
	return false;
}

task_info_id text_task(struct ftrace_text *self, const struct line_head *head)
{
	if (head->tid <= 0)
		return tasks_current(self->tasks, head->tid, head->cpu);
	task_info_id known = tasks_find(self->tasks, head->tid);
	const struct string *name =
		trace_string(self->trace, trace_task_info(self->trace, known)->comm);
	size_t length = cursor_left(&head->comm);
	bool agrees = (head->comm_may_be_cut ? name->length >= length : name->length == length) &&
		      !memcmp(name->text, head->comm.at, length);
	/* perf prints the name of the moment, and the others the last that the thread id had. */
	bool knows_better = self->names_told && name->length && !head->by_perf;
	string_id comm = STRING_EMPTY;

	if (!agrees && !knows_better)
		comm = names_add(&self->trace->names, (const char *)head->comm.at, length);
	if (known && !comm && head->pid == ID_UNKNOWN)
		return known;
	return tasks_update(self->tasks, head->time, head->tid, head->pid, comm);
}

static bool is_function_tracer(const struct ftrace_text *self)
{
	return !strcmp(self->tracer, "function");
}

/* perf's "[PERIOD] SYSTEM:EVENT: TEXT", or for a sample "[PERIOD] cycles:ppp: ADDRESS SYMBOL". */
static bool parse_perf_body(struct ftrace_text *self, struct cursor text, struct body *body)
{
	struct cursor rest = text, system = cursor_over("perf", strlen("perf"));

	if (scan_text(&rest, "PERF_RECORD_LOST") && scan_past(&rest, "lost ")) {
		body->kind = BODY_LOSS;
		return scan_uint(&rest, &body->lost);
	}
	rest = text;
	bool has_period = scan_uint(&rest, &body->lost) && scan_blanks(&rest);

	if (has_period)
		text = rest;
	body->name = scan_word(&text);
	if (!scan_suffix(&body->name, ":"))
		return false;
	rest = body->name;
	/* A sample's modifiers are a few letters, and a tracepoint's name is longer. */
	if (scan_past(&rest, ":") && cursor_left(&rest) > strlen("uppp"))
		scan_until(&body->name, ':', &system);
	body->format = text_tracepoint_parse(self->tracepoints, system, body->name,
					     scan_trimmed(text), &body->values);
	return body->format;
}

static bool parse_named_body(struct ftrace_text *self, const struct line_head *head,
			     struct cursor text, struct body *body)
{
	if (scan_equals(body->name, "function")) {
		body->kind = BODY_CALL;
		return text_parse_call(text, true, &body->graph);
	}
	if (scan_starts(body->name, "funcgraph_") ||
	    scan_equals(body->name, "fgraph_retaddr_entry")) {
		body->kind = BODY_GRAPH;
		return graph_line_parse_report(head, text, &body->graph);
	}
	body->format = text_tracepoint_parse(self->tracepoints, cursor_over(NULL, 0), body->name,
					     text, &body->values);
	return body->format;
}

/* The lines of such tracers as hwlat and blk have no name. */
static bool parse_tracers_own(struct ftrace_text *self, struct cursor text, struct body *body)
{
	if (!self->tracer[0] || !strcmp(self->tracer, "nop") || is_function_tracer(self) ||
	    !cursor_left(&text))
		return false;
	body->kind = BODY_RECORD;
	body->format = text_tracepoint_parse(
		self->tracepoints, cursor_over("ftrace", strlen("ftrace")),
		cursor_over(self->tracer, strlen(self->tracer)), text, &body->values);
	return body->format;
}

static bool parse_body(struct ftrace_text *self, const struct line_head *head, struct body *body)
{
	struct cursor text = head->body;

	body->kind = BODY_RECORD;
	if (head->by_perf)
		return parse_perf_body(self, text, body);
	/* trace-cmd's --ts-diff. */
	if (scan_starts(text, "(+") && scan_past(&text, ")"))
		scan_blanks(&text);
	struct cursor rest = text;

	body->name = scan_name(&rest);
	if (text_is_stack_head(text, &body->of_user)) {
		body->kind = BODY_STACK;
		return true;
	}
	/* With sym-offset or sym-addr, more follows the name of a message's writer. */
	if ((scan_starts(rest, "+0x") || scan_starts(rest, " <")) && !scan_starts(rest, " <-")) {
		struct cursor message = rest, symbol;

		if (scan_until(&message, ':', &symbol) && !scan_past(&symbol, " <-"))
			rest.at = message.at - 1;
	}
	if (cursor_left(&body->name) && !is_digit(*body->name.at) && scan_char(&rest, ':')) {
		scan_blanks(&rest);
		return parse_named_body(self, head, rest, body);
	}
	struct cursor call = body->name;

	if (scan_text(&call, "sys_") && (scan_starts(rest, " -> ") || scan_starts(rest, "("))) {
		body->format = text_syscall_parse(self->tracepoints, call, rest, &body->values);
		if (body->format)
			return true;
	}
	body->kind = BODY_CALL;
	return text_parse_call(text, is_function_tracer(self), &body->graph) ||
	       parse_tracers_own(self, text, body);
}

/* In a graph, a message is a comment without a writer. */
static bool parse_comment(struct ftrace_text *self, const struct line_head *head, struct body *body)
{
	struct cursor rest = head->body, name = scan_name(&rest);
	bool is_record = memchr(name.at, '_', cursor_left(&name)) &&
			 (scan_starts(rest, ": ") || scan_starts(name, "sys_"));

	if (is_record)
		return parse_body(self, head, body) && body->kind == BODY_RECORD;
	body->kind = BODY_RECORD;
	body->name = cursor_over(NULL, 0);
	body->format = text_message_parse(self->tracepoints, body->name, head->body, &body->values);
	return body->format;
}

static void add_record(struct ftrace_text *self, struct line_head *head, const struct body *body,
		       struct batch *batch)
{
	const struct text_value *values = body->values.items;

	/* A switch has the whole name of a task whose head has less, or nothing after its exit. */
	if (UNLIKELY(head->comm_may_be_cut || head->tid < 0) &&
	    scan_equals(body->name, "sched_switch")) {
		head->tid = (int32_t)values[1].number;
		if (cursor_left(&values[0].text) >= cursor_left(&head->comm) &&
		    !memcmp(values[0].text.at, head->comm.at, cursor_left(&head->comm)))
			head->comm = values[0].text;
	}
	text_task(self, head);
	text_records_add(self->records, body->format, &body->values, head, batch);
	if (scan_starts(body->name, "task_") || scan_equals(body->name, "sched_process_exec") ||
	    scan_equals(body->name, "sched_process_fork"))
		self->names_told = true;
}

static bool arrive(struct ftrace_text *self, const struct line_head *head, struct batch *batch)
{
	bool after_gap = self->reader.gaps.count || self->reader.elided;

	if (self->functions.returns.count)
		text_release_returns(self, head->cpu, head->time, batch);
	if (!text_arrive(&self->reader, batch, head->cpu, head->time))
		return false;
	if (UNLIKELY(after_gap))
		text_forget_calls(&self->functions);
	self->entries++;
	return true;
}

static void add_body(struct ftrace_text *self, struct line_head *head, struct body *body,
		     struct batch *batch)
{
	if (body->kind == BODY_LOSS)
		text_add_gap(&self->reader, "perf", head->cpu, body->lost);
	if (!arrive(self, head, batch))
		return;
	uint32_t before = batch->count;

	switch (body->kind) {
	case BODY_RECORD:
		add_record(self, head, body, batch);
		break;
	case BODY_CALL:
		body->graph.head = *head;
		text_add_call(self, &body->graph, batch);
		break;
	case BODY_GRAPH:
		text_add_graph_step(self, &body->graph, text_task(self, head), batch);
		break;
	case BODY_STACK:
		text_begin_stack(self, head, body->of_user);
		return;
	case BODY_LOSS:
		return;
	}
	text_note_event(self, head, batch, before);
}

/* In a text that is not known to be a graph, a brace or a call alone is somebody's code. */
static bool parse_graph_line(struct ftrace_text *self, struct cursor text, struct graph_line *line)
{
	if (!graph_line_parse(text, line))
		return false;
	self->is_graph |= line->bars && (line->has_duration || line->head.cpu != CPU_UNKNOWN);
	if (line->bars || line->head.cpu != CPU_UNKNOWN || line->step == GRAPH_MARK)
		return self->is_graph;
	return !strcmp(self->tracer, "function_graph") && !self->functions.has_bars;
}

static enum text_line read_graph_line(struct ftrace_text *self, struct graph_line *line,
				      struct batch *batch)
{
	struct body body;

	self->functions.has_bars |= line->bars || line->head.cpu != CPU_UNKNOWN;
	if (line->step == GRAPH_SWITCH)
		text_add_switch(self, line);
	if (line->step == GRAPH_SWITCH || line->step == GRAPH_MARK)
		return LINE_READ;
	if (line->step == GRAPH_COMMENT && !parse_comment(self, &line->head, &body))
		return LINE_UNREADABLE;
	task_info_id task_info = text_complete_graph_head(self, line);

	if (line->step == GRAPH_COMMENT)
		add_body(self, &line->head, &body, batch);
	else if (arrive(self, &line->head, batch))
		text_add_graph_step(self, line, task_info, batch);
	return LINE_READ;
}

/* "CPU:1 [LOST 12 EVENTS]" or trace-cmd's "CPU:1 [12 EVENTS DROPPED]"; either may lack the count.
 */
static bool take_loss(struct ftrace_text *self, struct cursor line)
{
	uint64_t count = 0;
	uint32_t cpu;

	if (!scan_past(&line, "CPU:") || !scan_uint_below(&line, CPUS_MAX, &cpu) ||
	    !scan_text(&line, " ["))
		return false;
	scan_text(&line, "LOST ");
	scan_uint(&line, &count);
	scan_blanks(&line);
	if (!scan_starts(line, "EVENTS"))
		return false;
	text_add_gap(&self->reader, "ftrace", cpu, count);
	return true;
}

static void take_tracer(struct ftrace_text *self, struct cursor line)
{
	if (!scan_text(&line, "# tracer: "))
		return;
	struct cursor name = scan_name(&line);

	snprintf(self->tracer, sizeof(self->tracer), "%.*s", (int)cursor_left(&name), name.at);
	trace_set_fact(self->trace, "tracer", self->tracer);
	self->is_graph |= !strcmp(self->tracer, "function_graph");
}

static void take_header(struct ftrace_text *self, struct cursor line)
{
	struct cursor rest = line;
	uint64_t held, written;
	uint32_t number;

	take_tracer(self, line);
	/* The buffer has wrapped. Each CPU's records begin at another time, which a line marks. */
	if ((scan_past(&rest, "entries-written: ") || scan_past(&rest, " us, #")) &&
	    scan_uint(&rest, &held) && scan_char(&rest, '/') && scan_uint(&rest, &written)) {
		self->entries_in_header = held;
		if (written > held)
			text_add_gap(&self->reader, "ftrace", CPU_UNKNOWN, written - held);
	}
	if (scan_past(&rest, "#P:") && scan_uint_below(&rest, CPUS_MAX + 1, &number))
		self->trace->info.cpus = MAX(self->trace->info.cpus, number);
	if (scan_text(&line, "##### CPU ") && scan_uint_below(&line, CPUS_MAX, &number))
		text_add_gap(&self->reader, "ftrace", number, 0);
}

/* A dump to the console stands between two rules. The kernel's log may hold only its end. */
static bool take_dump_mark(struct ftrace_text *self, struct cursor line)
{
	bool is_rule = scan_equals(line, "---------------------------------");

	if (!is_rule && !scan_starts(line, "Dumping ftrace buffer"))
		return false;
	if (is_rule && self->entries && !self->saw_dump_mark)
		trace_warn(
			self->trace,
			"%s has only the end of a dump; the kernel's log may have been too small "
			"(see log_buf_len)",
			self->reader.in->name);
	self->saw_dump_mark = true;
	return true;
}

/* Returns false for a line that none of the three programs prints. */
static bool take_other_line(struct ftrace_text *self, struct cursor line)
{
	uint32_t number;

	line = scan_trimmed(line);
	if (scan_starts(line, "#")) {
		take_header(self, line);
		return true;
	}
	if (scan_text(&line, "cpus=") && scan_uint_below(&line, CPUS_MAX + 1, &number)) {
		self->trace->info.cpus = MAX(self->trace->info.cpus, number);
		return true;
	}
	return take_loss(self, line) || take_dump_mark(self, line) ||
	       scan_starts(line, "version = ") ||
	       (scan_starts(line, "CPU ") && scan_suffix(&line, " is empty"));
}

static enum text_line read_line(struct text_reader *reader, struct cursor line, struct batch *batch)
{
	struct ftrace_text *self = text_of(reader);
	struct line_head head;
	struct body body;

	if (self->stacks.kind != STACK_NONE) {
		if (text_is_frame(&self->stacks, line)) {
			text_add_frame(self, line);
			return LINE_READ;
		}
		text_end_stack(self, batch);
	}
	/* A graph's comment may hold anything, so there its own columns are tried first. */
	if (self->is_graph && parse_graph_line(self, line, &body.graph))
		return read_graph_line(self, &body.graph, batch);
	if (LIKELY(line_head_parse(line, &head))) {
		if (!parse_body(self, &head, &body))
			return LINE_UNREADABLE;
		add_body(self, &head, &body, batch);
		return LINE_READ;
	}
	if (!self->is_graph && parse_graph_line(self, line, &body.graph))
		return read_graph_line(self, &body.graph, batch);
	return take_other_line(self, line) ? LINE_READ : LINE_SKIPPED;
}

static bool continues(struct text_reader *reader, struct cursor line)
{
	struct line_head head;
	bool of_user;

	return text_is_frame(&text_of(reader)->stacks, line) ||
	       (line_head_parse(line, &head) && text_is_stack_head(head.body, &of_user));
}

static void end_batch(struct text_reader *reader, struct batch *batch, bool is_last)
{
	struct ftrace_text *self = text_of(reader);

	text_end_stack(self, batch);
	self->stacks.batch_number++;
	ftrace_decoder_end_batch(self->decoder);
	if (!is_last)
		return;
	text_release_returns(self, CPUS_MAX, TIME_MAX, batch);
	/* A graph has one line for two entries. */
	if (!self->is_graph && !reader->unreadable.lines && self->entries < self->entries_in_header)
		trace_warn(self->trace,
			   "%s is an excerpt: it has %s of the %s entries that its header counts",
			   reader->in->name, count_text(self->entries).text,
			   count_text(self->entries_in_header).text);
}

/* Returns the line's time, or TIME_MIN if it is no event. Its format is known from now on. */
static int64_t survey_line(struct ftrace_text *self, struct cursor line, bool is_first)
{
	struct line_head head;
	struct body body;

	take_tracer(self, line);
	if (line_head_parse(line, &head)) {
		parse_body(self, &head, &body);
		if (is_first && head.by_perf)
			self->trace->info.format = "perf script text";
		if (is_first && head.in_ticks)
			trace_warn(self->trace,
				   "the text's clock counts cycles, ticks or events, which "
				   "are shown as nanoseconds");
		return head.time;
	}
	if (!parse_graph_line(self, line, &body.graph) || body.graph.step == GRAPH_MARK)
		return TIME_MIN;
	if (body.graph.step == GRAPH_SWITCH) {
		text_foresee_switch(self, &body.graph);
		return TIME_MIN;
	}
	head = body.graph.head;
	if (body.graph.step == GRAPH_COMMENT)
		parse_comment(self, &head, &body);
	return head.time;
}

static void survey(struct ftrace_text *self, struct text_lines *lines)
{
	struct trace_info *info = &self->trace->info;

	for (struct cursor line; text_lines_next(lines, &line);) {
		int64_t time = survey_line(self, line, info->start == TIME_MIN);

		if (info->start == TIME_MIN)
			info->start = time;
	}
	text_lines_free(lines);
}

static bool is_declared(const struct trace *trace, const char *pattern)
{
	for (size_t i = 0; i < trace->types.count; i++) {
		const struct event_type *type = trace->types.items[i];

		if (pattern[0] == '.' ? type_field(type, pattern + 1) >= 0
				      : pattern_matches(pattern, type))
			return true;
	}
	return false;
}

/* A text has no list of its events, so one that its start lacks is looked for in all of it. */
static int declare(struct text_reader *reader, const char *pattern, struct error *err)
{
	struct ftrace_text *self = text_of(reader);
	struct text_lines lines;

	if (text_records_declare(self->records, pattern, err) < 0)
		return -1;
	if (self->surveyed_all || reader->lines.in || is_declared(self->trace, pattern))
		return 0;
	self->surveyed_all = true;
	if (input_make_seekable(reader->in, err) < 0)
		return -1;
	text_lines_open(&lines, reader->in);
	survey(self, &lines);
	input_seek(reader->in, 0);
	return text_records_declare(self->records, pattern, err);
}

static struct text_reader *ftrace_text_open(struct trace *trace, struct cursor start,
					    const struct import_options *options)
{
	struct ftrace_text *self = NEW(struct ftrace_text);
	const struct ftrace_abi abi = { __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__, sizeof(uint64_t),
					text_find_machine(trace, start) };
	struct text_lines lines;

	self->trace = trace;
	self->tasks = tasks_create(trace);
	self->symbols = symbols_create(trace);
	self->decoder = ftrace_decoder_create(
		&(struct ftrace_context){ trace, self->tasks, self->symbols, abi, options->raw });
	self->records = text_records_create(self->decoder);
	self->tracepoints = text_tracepoints_create(self->records, abi.arch);
	self->stacks.batch_number = 1;
	trace->info.format = "ftrace text";
	text_lines_over(&lines, start);
	survey(self, &lines);
	return &self->reader;
}

static void ftrace_text_close(struct text_reader *reader)
{
	struct ftrace_text *self = text_of(reader);

	VECTOR_FREE(self->stacks.last_events);
	VECTOR_FREE(self->stacks.frames);
	text_functions_free(&self->functions);
	text_tracepoints_destroy(self->tracepoints);
	text_records_destroy(self->records);
	ftrace_decoder_destroy(self->decoder);
	symbols_destroy(self->symbols);
	tasks_destroy(self->tasks);
}

const struct text_format ftrace_text_format = {
	.is_event = is_event,
	.resembles_event = resembles_event,
	.open = ftrace_text_open,
	.read_line = read_line,
	.close = ftrace_text_close,
	.continues = continues,
	.end_batch = end_batch,
	.declare = declare,
};

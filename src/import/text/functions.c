/* Turns the lines of the function tracers into func.entry and func.return. */
#include "base/scan.h"
#include "import/text/ftrace_text.h"

#define DEPTH_MAX 1024
#define PREEMPT_DEPTH_MASK 0x0f
/* For a closing brace whose opening one is not in the text. */
#define UNKNOWN_FUNCTION "?"

/* "name+0x10/0x80 [module] <ffffffff81000010>", of which only the name is sure to be there. */
static struct cursor take_symbol(struct cursor *in)
{
	struct cursor symbol = scan_name(in), ignored;

	if (scan_peek(in) == '+')
		symbol.end = scan_word(in).end;
	if (scan_starts(*in, " ["))
		scan_until(in, ']', &ignored);
	if (scan_starts(*in, " <") && !scan_starts(*in, " <-"))
		scan_until(in, '>', &ignored);
	return symbol;
}

bool text_parse_call(struct cursor text, bool may_lack_caller, struct graph_line *line)
{
	line->function = take_symbol(&text);
	line->caller = cursor_over(NULL, 0);
	if (!cursor_left(&line->function))
		return false;
	if (scan_peek(&text) == '(' && text.end[-1] == ')')
		text.at = text.end;
	if (!cursor_left(&text))
		return may_lack_caller;
	if (scan_peek(&text) == '(' ? !scan_past(&text, ") <-") : !scan_text(&text, " <-"))
		return false;
	/* trace-cmd's arrow is longer. */
	scan_char(&text, '-');
	scan_blanks(&text);
	line->caller = take_symbol(&text);
	return cursor_left(&line->caller);
}

static string_id name_of(struct trace *trace, struct cursor symbol)
{
	struct cursor name = scan_name(&symbol);

	return names_add(&trace->names, (const char *)name.at, cursor_left(&name));
}

static string_id add_entry(struct ftrace_text *self, const struct graph_line *line,
			   task_info_id task_info, struct batch *batch)
{
	const struct line_head *head = &line->head;
	string_id function = name_of(self->trace, line->function);
	struct cursor caller = line->caller;
	uint64_t offset;

	if (!trace_type(self->trace, EVENT_FUNC_ENTRY)->wanted)
		return function;
	struct row row = batch_add(batch, EVENT_FUNC_ENTRY, head->time, head->cpu, task_info);

	row_set(row, FUNC_FUNCTION, function);
	if (head->has_flags) {
		row_set(row, FUNC_FLAGS, head->flags);
		row_set(row, FUNC_PREEMPT, head->preempt & PREEMPT_DEPTH_MASK);
	}
	if (cursor_left(&caller))
		row_set(row, FUNC_CALLER, name_of(self->trace, caller));
	if (scan_past(&caller, "+") && scan_hex(&caller, &offset))
		row_set(row, FUNC_CALLER_OFFSET, offset);
	return function;
}

void text_add_call(struct ftrace_text *self, const struct graph_line *line, struct batch *batch)
{
	add_entry(self, line, text_task(self, &line->head), batch);
}

static void add_return(const struct text_return *from, struct batch *batch)
{
	if (!trace_type(batch->trace, EVENT_FUNC_RETURN)->wanted)
		return;
	struct row row =
		batch_add(batch, EVENT_FUNC_RETURN, from->time, from->cpu, from->task_info);

	row_set(row, FUNC_FUNCTION, from->function);
	if (from->has_duration)
		row_set(row, FUNC_DURATION, (uint64_t)from->duration);
	if (from->has_result)
		row_set(row, FUNC_RET, from->result);
}

void text_release_returns(struct ftrace_text *self, unsigned cpu, int64_t time, struct batch *batch)
{
	struct text_functions *functions = &self->functions;
	size_t kept = 0;

	for (size_t i = 0; i < functions->returns.count; i++) {
		struct text_return *waiting = &functions->returns.items[i];

		if (waiting->cpu != cpu && waiting->time > time) {
			functions->returns.items[kept++] = *waiting;
			continue;
		}
		/* The entry's time was rounded, so the sum may lie past the CPU's next line. */
		waiting->time = MIN(waiting->time, time);
		add_return(waiting, batch);
	}
	functions->returns.count = kept;
}

static struct graph_cpu *cpu_of(struct ftrace_text *self, unsigned cpu)
{
	return VECTOR_AT(self->functions.cpus, MIN(cpu, CPUS_MAX));
}

void text_foresee_switch(struct ftrace_text *self, const struct graph_line *line)
{
	if (!cpu_of(self, line->head.cpu)->task_info)
		cpu_of(self, line->head.cpu)->task_info = text_task(self, &line->head);
}

void text_add_switch(struct ftrace_text *self, const struct graph_line *line)
{
	cpu_of(self, line->head.cpu)->task_info = text_task(self, &line->next);
}

static struct open_calls *calls_of(struct ftrace_text *self, task_info_id task_info)
{
	return VECTOR_AT(self->functions.by_slot, trace_task_info(self->trace, task_info)->slot);
}

/* Calls follow one another without a pause, and each takes as long as its line says. */
static int64_t make_up_time(struct ftrace_text *self, const struct graph_line *line,
			    task_info_id task_info)
{
	struct text_functions *functions = &self->functions;
	const struct open_calls *open = calls_of(self, task_info);

	if (!functions->said_timeless)
		trace_warn(self->trace,
			   "the graph has durations but no times, so its calls are laid "
			   "end to end (the trace option funcgraph-abstime gives times)");
	functions->said_timeless = true;
	if (line->step == GRAPH_RETURN) {
		int64_t entry =
			open->calls.count ? open->calls.items[open->calls.count - 1].time : 0;

		functions->clock = MAX(functions->clock, saturating_add(entry, line->duration));
	}
	int64_t time = MIN(functions->clock, TIME_MAX - 1);

	if (line->step == GRAPH_LEAF)
		functions->clock = saturating_add(time, line->duration);
	return time;
}

task_info_id text_complete_graph_head(struct ftrace_text *self, struct graph_line *line)
{
	struct graph_cpu *cpu = cpu_of(self, line->head.cpu);

	if (line->has_task)
		cpu->task_info = text_task(self, &line->head);
	else if (!cpu->task_info)
		cpu->task_info =
			tasks_begin(self->tasks, TIME_MIN, ID_UNKNOWN, ID_UNKNOWN, STRING_EMPTY);
	line->head.tid = trace_task_info(self->trace, cpu->task_info)->tid;
	if (!line->has_time)
		line->head.time = make_up_time(self, line, cpu->task_info);
	return cpu->task_info;
}

static string_id close_call(struct ftrace_text *self, struct open_calls *open, struct cursor name)
{
	if (!cursor_left(&name)) {
		if (!open->calls.count)
			return trace_name(self->trace, UNKNOWN_FUNCTION);
		return open->calls.items[--open->calls.count].function;
	}
	string_id function = name_of(self->trace, name);

	for (size_t depth = open->calls.count; depth--;) {
		if (open->calls.items[depth].function == function) {
			open->calls.count = depth;
			break;
		}
	}
	return function;
}

void text_add_graph_step(struct ftrace_text *self, const struct graph_line *line,
			 task_info_id task_info, struct batch *batch)
{
	struct open_calls *open = calls_of(self, task_info);
	struct text_return end = {
		.time = line->head.time,
		.duration = line->duration,
		.result = line->result,
		.task_info = task_info,
		.cpu = (uint16_t)line->head.cpu,
		.has_duration = line->has_duration,
		.has_result = line->has_result,
	};

	if (line->step == GRAPH_RETURN) {
		end.function = close_call(self, open, line->function);
		add_return(&end, batch);
		return;
	}
	end.function = add_entry(self, line, task_info, batch);
	if (line->step == GRAPH_LEAF) {
		end.time = MIN(saturating_add(end.time, end.duration), TIME_MAX - 1);
		*VECTOR_ADD(self->functions.returns) = end;
		return;
	}
	if (open->calls.count == DEPTH_MAX)
		open->calls.count = 0;
	*VECTOR_ADD(open->calls) = (struct open_call){ end.function, end.time };
}

void text_forget_calls(struct text_functions *functions)
{
	for (size_t slot = 0; slot < functions->by_slot.count; slot++)
		VECTOR_FREE(functions->by_slot.items[slot].calls);
	functions->by_slot.count = 0;
}

void text_functions_free(struct text_functions *functions)
{
	text_forget_calls(functions);
	VECTOR_FREE(functions->by_slot);
	VECTOR_FREE(functions->returns);
	VECTOR_FREE(functions->cpus);
}

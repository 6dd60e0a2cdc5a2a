/*
 * Gathers a stack from its lines, which are the kernel's, trace-cmd's or perf's:
 *
 *	 => schedule+0x27/0xf0 [module]
 *	=> schedule (ffffffff81c9a2b7)
 *		ffffffff81c9a2b7 schedule+0x27 ([kernel.kallsyms])
 */
#include "base/scan.h"
#include "ftrace/stack.h"
#include "import/text/ftrace_text.h"

#define FRAMES_MAX 256
#define CONTEXTS 4

/* An interrupt's events may come between an event and its stack, which share their context. */
static struct last_event *last_event(struct text_stacks *stacks, const struct line_head *head)
{
	size_t context = 0;

	if (head->flags & FUNC_IN_NMI)
		context = 3;
	else if (head->flags & FUNC_IN_HARDIRQ)
		context = 2;
	else if (head->flags & FUNC_IN_SOFTIRQ)
		context = 1;
	return VECTOR_AT(stacks->last_events,
			 (size_t)MIN(head->cpu, CPUS_MAX) * CONTEXTS + context);
}

void text_note_event(struct ftrace_text *self, const struct line_head *head,
		     const struct batch *batch, uint32_t before)
{
	struct text_stacks *stacks = &self->stacks;

	*last_event(stacks, head) = (struct last_event){
		stacks->batch_number, batch->count > before ? batch->count - 1 : NO_EVENT, head->tid
	};
	if (head->by_perf) {
		stacks->kind = STACK_CALLCHAIN;
		stacks->head = *head;
	}
}

bool text_is_stack_head(struct cursor body, bool *of_user)
{
	*of_user = scan_starts(body, "<user stack trace>") || scan_starts(body, "user_stack:");
	return *of_user || scan_starts(body, "<stack trace>") || scan_starts(body, "kernel_stack:");
}

void text_begin_stack(struct ftrace_text *self, const struct line_head *head, bool of_user)
{
	self->stacks.kind = of_user ? STACK_USER : STACK_KERNEL;
	self->stacks.head = *head;
	self->stacks.task_info = text_task(self, head);
}

bool text_is_frame(const struct text_stacks *stacks, struct cursor line)
{
	uint64_t address;

	if (stacks->kind == STACK_NONE)
		return false;
	scan_blanks(&line);
	if (stacks->kind != STACK_CALLCHAIN)
		return scan_starts(line, "=>");
	/* An event's line may begin alike, as for a task called "dd". */
	return scan_hex(&line, &address) && scan_char(&line, ' ') && !is_blank(scan_peek(&line)) &&
	       !is_digit(scan_peek(&line)) && !memmem(line.at, cursor_left(&line), ": ", 2);
}

static string_id intern(struct trace *trace, struct cursor text)
{
	return names_add(&trace->names, (const char *)text.at, cursor_left(&text));
}

static struct stack_frame parse_kernel_frame(struct trace *trace, struct cursor line)
{
	struct stack_frame frame = { 0 };
	struct cursor rest, module;

	scan_text(&line, "=>");
	scan_blanks(&line);
	rest = line;
	struct cursor name = scan_name(&rest);

	frame.name = intern(trace, cursor_left(&name) ? name : scan_word(&rest));
	line = rest;
	if (scan_past(&rest, " [") && scan_until(&rest, ']', &module))
		frame.module = intern(trace, module);
	if (scan_past(&line, " (") || scan_past(&line, " <"))
		scan_hex(&line, &frame.address);
	return frame;
}

static struct stack_frame parse_perf_frame(struct trace *trace, struct cursor line)
{
	struct stack_frame frame = { 0 };
	const uint8_t *open = memrchr(line.at, '(', cursor_left(&line));

	scan_hex(&line, &frame.address);
	if (open && open > line.at && open[-1] == ' ' && scan_suffix(&line, ")")) {
		struct cursor module = { open + 1, line.end };

		if (!scan_equals(module, "[kernel.kallsyms]") && !scan_equals(module, "[unknown]"))
			frame.module = intern(trace, module);
		line.end = open;
	}
	line = scan_trimmed(line);
	const uint8_t *plus = memrchr(line.at, '+', cursor_left(&line));

	if (plus && scan_starts((struct cursor){ plus, line.end }, "+0x"))
		line.end = plus;
	frame.name = intern(trace, line);
	return frame;
}

void text_add_frame(struct ftrace_text *self, struct cursor line)
{
	struct text_stacks *stacks = &self->stacks;

	scan_blanks(&line);
	struct stack_frame frame = stacks->kind == STACK_CALLCHAIN
					   ? parse_perf_frame(self->trace, line)
					   : parse_kernel_frame(self->trace, line);

	if (!stacks->frames.count &&
	    stack_frame_is_tracers(trace_string(self->trace, frame.name)->text))
		return;
	if (stacks->frames.count == FRAMES_MAX)
		stacks->cut = true;
	else if (frame.name)
		*VECTOR_ADD(stacks->frames) = stack_frame_add(self->trace, &frame);
}

static void add_as_event(struct ftrace_text *self, struct batch *batch, string_id stack)
{
	static const struct field caller = { "caller", FIELD_STACK };
	const struct text_stacks *stacks = &self->stacks;
	const char *name = stacks->kind == STACK_USER ? "ftrace:user_stack" : "ftrace:kernel_stack";
	struct error err;
	uint8_t field;
	const struct event_type *type = trace_define(self->trace, name, &caller, 1, &field, &err);

	if (type && type->wanted)
		row_set(batch_add(batch, type->id, stacks->head.time, stacks->head.cpu,
				  stacks->task_info),
			field, stack);
}

void text_end_stack(struct ftrace_text *self, struct batch *batch)
{
	struct text_stacks *stacks = &self->stacks;

	if (stacks->frames.count) {
		struct last_event *last = last_event(stacks, &stacks->head);
		string_id stack = stack_add(self->trace, stacks->frames.items, stacks->frames.count,
					    stacks->cut);

		if (stacks->kind == STACK_USER || last->batch_number != stacks->batch_number ||
		    last->tid != stacks->head.tid)
			add_as_event(self, batch, stack);
		else if (last->index != NO_EVENT)
			row_set(batch_row(batch, last->index),
				trace_type(self->trace, batch->type[last->index])->stack_field,
				stack);
		last->batch_number = 0;
	}
	stacks->kind = STACK_NONE;
	stacks->frames.count = 0;
	stacks->cut = false;
}

/* Formats a moment. In text, threads that are in the very same state share a paragraph. */
#include "render/now_lines.h"

#include "base/escape.h"
#include "event/stack.h"
#include "render/table.h"

#define TWINS_SHOWN 16

static const struct column columns[] = {
	{ "pid", FIELD_INT },
	{ "tid", FIELD_INT },
	{ "comm", FIELD_STRING },
	{ "state", FIELD_STRING },
	{ "kernel_state", FIELD_STRING },
	{ "syscall", FIELD_STRING },
	{ "args", FIELD_TEXT },
	{ "wait", FIELD_STRING },
	{ "object", FIELD_STRING },
	{ "holder_tid", FIELD_INT },
	{ "holder_comm", FIELD_STRING },
	{ "deadlock", FIELD_BOOL },
	{ "stack", FIELD_TEXT, COLUMN_JSON },
	{ "user_stack", FIELD_TEXT, COLUMN_JSON },
	{ "cgroup", FIELD_STRING },
	{ "container", FIELD_STRING },
};

static struct cell stack_cell(struct buffer *room, const struct trace *trace, string_id stack)
{
	if (!stack)
		return (struct cell){ 0 };
	add_stack(room, &(struct style){ trace, FORMAT_JSON }, stack);
	return cell_string(buffer_string(room));
}

static void add_row(struct table *table, const struct trace *trace, const struct thread_now *thread)
{
	AUTO_VALUE(buffer_free) struct buffer kernel = { 0 };
	AUTO_VALUE(buffer_free) struct buffer user = { 0 };
	bool held = awaits_lock(thread->awaited.kind) && thread->awaited.tid;
	const char letter[] = { thread->status.state, '\0' };

	table_row(table,
		  (struct cell[]){
			  cell_id(thread->status.pid),
			  cell_id(thread->status.tid),
			  cell_name(trace, thread->status.comm),
			  cell_string(thread_state_name(thread)),
			  cell_string(letter),
			  cell_name(trace, thread->syscall),
			  cell_string(thread->syscall ? trace_string(trace, thread->args)->text
						      : NULL),
			  cell_string(wait_kind_names[thread->wait]),
			  cell_name(trace, thread->object),
			  cell_if(held, (uint64_t)thread->awaited.tid),
			  cell_name(trace, held && thread->next ? thread->next->status.comm : 0),
			  cell_number(thread->deadlocked),
			  stack_cell(&kernel, trace, thread->stack),
			  stack_cell(&user, trace, thread->user_stack),
			  cell_name(trace, thread->cgroup),
			  cell_name(trace, thread->container),
		  });
}

struct page {
	struct buffer *out;
	const struct style *style;
	bool stacks;
};

static void add_name(const struct page *page, const char *before, string_id id)
{
	const struct string *name = trace_string(page->style->trace, id);

	buffer_add_string(page->out, before);
	escape_text(page->out, name->text, name->length);
}

static void add_who(const struct page *page, const struct thread_now *thread)
{
	add_name(page, "", thread->status.comm);
	if (thread->status.tid == thread->status.pid)
		buffer_printf(page->out, " (%d)", thread->status.pid);
	else
		buffer_printf(page->out, " (%d/%d)", thread->status.pid, thread->status.tid);
}

static void add_doing(const struct page *page, const struct thread_now *thread)
{
	buffer_add_string(page->out, thread_state_name(thread));
	if (thread->status.state == 'D')
		buffer_add_string(page->out, ", uninterruptibly,");
	if (!thread->syscall)
		return;
	add_name(page, " in ", thread->syscall);
	/* The arguments are escaped already. */
	buffer_printf(page->out, "(%s)", trace_string(page->style->trace, thread->args)->text);
}

static void add_awaited(const struct page *page, const struct thread_now *thread)
{
	static const char *const locks[] = { [AWAITS_MUTEX] = "the mutex at ",
					     [AWAITS_RWLOCK] = "the rwlock at ",
					     [AWAITS_FILE_LOCK] = "a lock on " };
	const struct awaited *awaited = &thread->awaited;

	buffer_add_string(page->out, "waits for ");
	if (!awaits_lock(awaited->kind) && thread->next) {
		add_who(page, thread->next);
		buffer_add_string(page->out, " to end");
		return;
	}
	add_name(page, awaits_lock(awaited->kind) ? locks[awaited->kind] : "", thread->object);
	if (thread->next) {
		buffer_add_string(page->out, ", held by ");
		add_who(page, thread->next);
	} else if (awaited->gone) {
		buffer_add_string(page->out, ", whose holder");
		if (awaited->tid)
			buffer_printf(page->out, " (%d)", awaited->tid);
		buffer_add_string(page->out,
				  " has exited, or held it when this process was forked");
	} else if (awaits_lock(awaited->kind)) {
		buffer_add_string(page->out, ", whose holder cannot be found");
	}
}

static void add_frames(const struct page *page, const char *label, string_id value)
{
	const struct stack *stack = stack_of(page->style->trace, value);

	for (uint32_t i = 0; page->stacks && i < stack->count; i++) {
		const struct string *frame = stack_label(page->style->trace, stack, i);

		add_colour(page->out, page->style, COLOUR_DIM);
		buffer_printf(page->out, "  %-8s", i ? "" : label);
		add_colour(page->out, page->style, COLOUR_RESET);
		escape_text(page->out, frame->text, frame->length);
		buffer_add_char(page->out, '\n');
	}
}

static void add_wait(const struct page *page, const struct thread_now *thread)
{
	if (thread->awaited.kind) {
		buffer_add_string(page->out, "  ");
		add_awaited(page, thread);
		if (thread->next && !thread->next->chosen) {
			buffer_add_string(page->out, "\n  which is ");
			add_doing(page, thread->next);
		}
	} else if (thread->wait > WAIT_OTHER && thread->wait != WAIT_STOPPED) {
		buffer_printf(page->out, "  wait: %s", wait_kind_names[thread->wait]);
		add_name(page, thread->object ? ", on " : "", thread->object);
	} else {
		return;
	}
	buffer_add_char(page->out, '\n');
}

static bool are_twins(const struct thread_now *a, const struct thread_now *b)
{
	return a->status.pid == b->status.pid && a->status.comm == b->status.comm &&
	       a->status.state == b->status.state && a->syscall == b->syscall &&
	       a->args == b->args && a->stack == b->stack && a->user_stack == b->user_stack &&
	       a->deadlocked == b->deadlocked;
}

/* Returns how many threads it has covered. */
static size_t add_paragraph(const struct page *page, struct thread_now *const *threads,
			    size_t count)
{
	size_t twins = 1;

	add_colour(page->out, page->style, COLOUR_BOLD);
	add_who(page, threads[0]);
	add_colour(page->out, page->style, COLOUR_RESET);
	buffer_add_string(page->out, ": ");
	add_doing(page, threads[0]);
	buffer_add_char(page->out, '\n');
	add_wait(page, threads[0]);
	for (; twins < count && are_twins(threads[0], threads[twins]); twins++)
		if (twins <= TWINS_SHOWN)
			buffer_printf(page->out, "%s %d", twins == 1 ? "  the same:" : ",",
				      threads[twins]->status.tid);
	if (twins - 1 > TWINS_SHOWN)
		buffer_printf(page->out, " and %zu more", twins - 1 - TWINS_SHOWN);
	if (twins > 1)
		buffer_add_char(page->out, '\n');
	add_frames(page, "kernel", threads[0]->stack);
	add_frames(page, "user", threads[0]->user_stack);
	return twins;
}

static bool leads_its_cycle(const struct thread_now *first)
{
	for (const struct thread_now *thread = first->next; thread != first; thread = thread->next)
		if (thread->status.tid < first->status.tid)
			return false;
	return true;
}

static void add_deadlock(const struct page *page, const struct thread_now *first)
{
	const struct thread_now *thread = first;

	add_colour(page->out, page->style, COLOUR_RED);
	buffer_add_string(page->out, "\ndeadlock:\n");
	add_colour(page->out, page->style, COLOUR_RESET);
	do {
		buffer_add_string(page->out, "  ");
		add_who(page, thread);
		buffer_add_char(page->out, ' ');
		add_awaited(page, thread);
		buffer_add_char(page->out, '\n');
		thread = thread->next;
	} while (thread != first);
}

void now_lines_add(struct buffer *out, const struct style *style, const struct moment *moment,
		   bool stacks)
{
	static const struct layout layout = { LAYOUT_COLUMNS(columns) };
	struct thread_now *const *threads = moment->threads.items;
	const struct page page = { out, style, stacks };
	size_t chosen = 0;

	while (chosen < moment->threads.count && threads[chosen]->chosen)
		chosen++;
	if (style->format != FORMAT_TEXT) {
		AUTO(table_destroy) struct table *table = table_create(out, style);

		table_begin(table, &layout);
		for (size_t i = 0; i < chosen; i++)
			add_row(table, style->trace, threads[i]);
		table_end(table);
		return;
	}
	for (size_t i = 0; i < chosen;) {
		if (i && stacks)
			buffer_add_char(out, '\n');
		i += add_paragraph(&page, threads + i, chosen - i);
	}
	for (size_t i = 0; i < moment->threads.count; i++)
		if (threads[i]->deadlocked && leads_its_cycle(threads[i]))
			add_deadlock(&page, threads[i]);
}

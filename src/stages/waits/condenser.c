/* A span may turn out to be part of a chain, so each waits for a second before it is settled. */
#include "stages/waits/condenser.h"

#include "base/search.h"
#include "base/units.h"
#include "stages/waits/stored_spans.h"

#define PERIOD_NS (STORED_SPAN_LAG_NS / 4)
#define PENDING_MAX 256
/* Where a waker has more spans in a wait, those between the first and the last are summed. */
#define CHAIN_SPANS_MAX 64
#define CHAIN_DEPTH_MAX 16
#define CHAIN_STEPS_MAX 1024
#define TURNS_MAX 256

struct pending {
	struct span span;
	bool kept;
};

struct thread {
	VECTOR(struct pending) pending;
	struct span_sums sums; /* of those before */
	int64_t keep_until;    /* spans that begin before it are kept when they come */
	int64_t entered_at;    /* its last slow call */
	int64_t told_open;     /* the start of the span that was stored as unfinished */
	bool is_open;
};

struct turn {
	int64_t start, end;
	task_info_id who;
};

/* Who last ran on a CPU. */
struct cpu_turns {
	struct turn ring[TURNS_MAX];
	uint64_t count, stored;
};

struct condenser {
	struct trace *trace;
	struct span_reader spans;
	int64_t long_ns, settled_at;
	struct map threads; /* by task */
	VECTOR(struct cpu_turns) cpus;
	VECTOR(bool) verdicts;

	/* Of the run at hand. */
	struct batch *batch;
	int64_t now;
	unsigned steps_left;
};

static void keep(void *context)
{
	struct condenser *condenser = context;

	MAP_EACH(entry, &condenser->threads) {
		const struct thread *thread = pointer_in(entry->value);

		span_sums_keep(condenser->trace, &thread->sums);
		for (size_t i = 0; i < thread->pending.count; i++)
			span_keep(condenser->trace, &thread->pending.items[i].span);
	}
	for (size_t cpu = 0; cpu < condenser->cpus.count; cpu++)
		for (size_t i = 0; i < TURNS_MAX; i++)
			trace_keep_task_info(condenser->trace,
					     condenser->cpus.items[cpu].ring[i].who);
}

struct condenser *condenser_create(struct pipeline *pipeline, struct trace *trace, int64_t long_ns)
{
	struct condenser *condenser = NEW(struct condenser);

	condenser->trace = trace;
	condenser->spans.pipeline = pipeline;
	condenser->long_ns = long_ns;
	pipeline_keep_all(pipeline);
	spans_want_repeats(trace);
	trace_set_fact(trace, FACT_SHORT_WAITS, "summed");
	trace_add_holder(trace, keep, condenser);
	return condenser;
}

static void destroy_thread(struct thread *thread)
{
	VECTOR_FREE(thread->pending);
	free(thread);
}

void condenser_destroy(struct condenser *condenser)
{
	trace_drop_holder(condenser->trace, condenser);
	MAP_EACH(entry, &condenser->threads)
		destroy_thread(pointer_in(entry->value));
	map_free(&condenser->threads);
	VECTOR_FREE(condenser->cpus);
	VECTOR_FREE(condenser->verdicts);
	span_reader_free(&condenser->spans);
	free(condenser);
}

/* A thread that no event was stamped with has no task number. */
static struct thread *thread_of(struct condenser *condenser, task_info_id who)
{
	const struct task_info *task = trace_task_info(condenser->trace, who);
	uint64_t *known =
		map_at(&condenser->threads, task->task, task->task ? 0 : (uint32_t)task->tid);

	if (!*known)
		*known = (uintptr_t)NEW(struct thread);
	return pointer_in(*known);
}

static void keep_turns(struct condenser *condenser, const struct span *wait)
{
	struct cpu_turns *cpu = VECTOR_AT(condenser->cpus, wait->cpu);

	for (uint64_t i = MAX(cpu->stored, cpu->count - MIN(cpu->count, TURNS_MAX)); i < cpu->count;
	     i++) {
		const struct turn *turn = &cpu->ring[i % TURNS_MAX];

		if (turn->end <= wait->start || turn->start >= wait->end)
			continue;
		store_span(condenser->batch, condenser->now,
			   &(struct span){ turn->start, turn->end, turn->who, .cpu = wait->cpu,
					   .state = SPAN_RUNNING });
		cpu->stored = i + 1;
	}
}

static void keep_stretch(struct condenser *condenser, task_info_id who, struct window window,
			 unsigned depth);

/* Keeps what explains a span, as far as it lies in the window. */
static void keep_chain(struct condenser *condenser, const struct span *span, struct window window,
		       unsigned depth)
{
	window = (struct window){ MAX(window.since, span->start), MIN(window.until, span->end) };
	if (depth == CHAIN_DEPTH_MAX || !condenser->steps_left)
		return;
	condenser->steps_left--;
	if (span->parent != TASK_INFO_NONE)
		keep_stretch(condenser, span->parent,
			     (struct window){ span->start, span->start + 1 }, depth + 1);
	if (span->state == SPAN_RUNNABLE && span->cpu < CPUS_MAX)
		keep_turns(condenser, span);
	if (span->state == SPAN_BLOCKED && span->sleep.waker.task != TASK_INFO_NONE)
		keep_stretch(condenser, span->sleep.waker.task, window, depth + 1);
}

static void keep_stretch(struct condenser *condenser, task_info_id who, struct window window,
			 unsigned depth)
{
	struct thread *thread = thread_of(condenser, who);
	struct pending *all = thread->pending.items;
	size_t first = COUNT_WHILE(thread->pending.count, i, all[i].span.end <= window.since);
	size_t end = COUNT_WHILE(thread->pending.count, i, all[i].span.start < window.until);

	thread->keep_until = MAX(thread->keep_until, window.until);
	if (first >= end)
		return;
	all[first].kept = all[end - 1].kept = true;
	for (size_t i = first; end - first <= CHAIN_SPANS_MAX && i < end; i++) {
		all[i].kept = true;
		keep_chain(condenser, &all[i].span, window, depth);
	}
}

static void take_span(struct condenser *condenser, const struct span *span)
{
	if (span->state == SPAN_RUNNING && span->cpu < CPUS_MAX) {
		struct cpu_turns *cpu = VECTOR_AT(condenser->cpus, span->cpu);

		cpu->ring[cpu->count++ % TURNS_MAX] =
			(struct turn){ span->start, span->end, span->who };
	}
	if (!span->traced)
		return;
	struct thread *thread = thread_of(condenser, span->who);
	bool is_long = span->end - span->start > condenser->long_ns;
	bool is_rare =
		span->parent != TASK_INFO_NONE || span->unfinished || span->state == SPAN_UNKNOWN;

	*VECTOR_ADD(thread->pending) =
		(struct pending){ *span, is_long || is_rare || span->start < thread->keep_until };
	if (!is_long)
		return;
	condenser->steps_left = CHAIN_STEPS_MAX;
	keep_chain(condenser, span, (struct window){ span->start, span->end }, 0);
}

/* The calls that are left in the batch are the slow ones. */
static void take_call(struct condenser *condenser, const struct batch *batch, uint32_t event)
{
	struct thread *thread = thread_of(condenser, batch->task_info[event]);
	int64_t time = batch->time[event];

	if (batch->type[event] == EVENT_SYSCALL_ENTRY || !thread->entered_at)
		thread->entered_at = time;
	condenser->steps_left = CHAIN_STEPS_MAX;
	keep_stretch(condenser, batch->task_info[event],
		     (struct window){ thread->entered_at, time + 1 }, 0);
}

static void settle(struct condenser *condenser, struct thread *thread, size_t count)
{
	struct pending *all = thread->pending.items;

	for (size_t i = 0; i < count; i++) {
		const struct span *span = &all[i].span, *first = &thread->sums.first;

		if (all[i].kept || span->who != first->who || span->in_scope != first->in_scope)
			store_sums(condenser->batch, condenser->now, &thread->sums);
		if (all[i].kept)
			store_span(condenser->batch, condenser->now, span);
		else
			span_sums_add(&thread->sums, span);
	}
	thread->pending.count -= count;
	if (count)
		memmove(all, all + count, thread->pending.count * sizeof(*all));
}

/* A hang must show in a file that is still being written, or whose recorder dies. */
static void tell_of_open_spans(struct condenser *condenser)
{
	size_t count;
	const struct span *open = spans_read_open(&condenser->spans, condenser->now, &count);

	for (size_t i = 0; i < count; i++) {
		struct thread *thread = thread_of(condenser, open[i].who);

		thread->is_open = true;
		if (open[i].start == thread->told_open ||
		    open[i].start > condenser->now - PERIOD_NS)
			continue;
		thread->told_open = open[i].start;
		thread->keep_until = MAX(thread->keep_until, open[i].start + 1);
		store_span(condenser->batch, condenser->now, &open[i]);
	}
}

/* Also forgets the threads that have ended. */
static void settle_all(struct condenser *condenser, int64_t until)
{
	struct map left = { 0 };

	MAP_EACH(entry, &condenser->threads) {
		struct thread *thread = pointer_in(entry->value);
		const struct pending *all = thread->pending.items;

		settle(condenser, thread,
		       COUNT_WHILE(thread->pending.count, i, all[i].span.end <= until));
		store_sums(condenser->batch, condenser->now, &thread->sums);
		if (!thread->is_open && !thread->pending.count) {
			destroy_thread(thread);
			continue;
		}
		thread->is_open = false;
		*map_at(&left, entry->key, entry->subkey) = entry->value;
	}
	map_free(&condenser->threads);
	condenser->threads = left;
	condenser->settled_at = condenser->now;
}

static void drop_scheduling(struct condenser *condenser, struct batch *batch)
{
	(void)VECTOR_AT(condenser->verdicts, batch->count);
	for (uint32_t i = 0; i < batch->count; i++)
		condenser->verdicts.items[i] =
			batch->type[i] >= BUILTIN_EVENTS ||
			!(BIT(batch->type[i]) & (SCHED_EVENTS | WAIT_EVENTS));
	batch_retain(batch, condenser->verdicts.items);
}

void condenser_run(struct condenser *condenser, struct batch *batch)
{
	size_t count;
	const struct span *spans = spans_read(&condenser->spans, &count);

	drop_scheduling(condenser, batch);
	condenser->batch = batch;
	condenser->now = batch->watermark = MAX(batch->watermark, condenser->trace->info.end);
	for (size_t i = 0; i < count; i++)
		take_span(condenser, &spans[i]);
	for (uint32_t i = 0; i < batch->first_result; i++)
		if (batch->type[i] == EVENT_SYSCALL_ENTRY || batch->type[i] == EVENT_SYSCALL_RETURN)
			take_call(condenser, batch, i);
	for (size_t i = 0; i < count; i++) {
		struct thread *thread = spans[i].traced ? thread_of(condenser, spans[i].who) : NULL;

		if (thread && thread->pending.count > PENDING_MAX)
			settle(condenser, thread, thread->pending.count - PENDING_MAX / 2);
	}
	if (pipeline_finished(condenser->spans.pipeline)) {
		settle_all(condenser, TIME_MAX);
	} else if (condenser->now - condenser->settled_at >= PERIOD_NS) {
		tell_of_open_spans(condenser);
		settle_all(condenser, condenser->now - PERIOD_NS);
	}
	batch->first_result = batch->count;
}

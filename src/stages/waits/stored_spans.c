/* Sums come back as spans in a made-up order, mixed finely so that any window gets its share. */
#include "stages/waits/stored_spans.h"

#include "base/units.h"
#include "stages/waits/sleeps.h"

#define ROUND_NS (5 * NS_PER_MS)
#define ROUNDS_MAX 32

/* In the field `traits`, above those of enum wait_trait. */
enum {
	KEPT_UNINTERRUPTIBLE = 0x1000,
	KEPT_IS_LOCK = 0x2000,
	KEPT_BY_STACK = 0x4000,
	KEPT_REPEATS = 0x8000,
	KEPT_WAIT_TRAITS = 0xff,
};

/* What the time of each field of trace.summed comes back as. */
static const struct {
	enum span_state state;
	enum wait_kind kind;
	enum wake_context context;
	unsigned traits;
} causes[SUMMED_OTHER + 1] = {
	[SUMMED_RUNNING] = { SPAN_RUNNING },
	[SUMMED_CPU] = { SPAN_RUNNABLE },
	[SUMMED_CPU_LIMIT] = { SPAN_THROTTLED },
	[SUMMED_DISK] = { SPAN_BLOCKED, WAIT_DISK, CONTEXT_DISK },
	[SUMMED_DIRTY_LIMIT] = { SPAN_BLOCKED, WAIT_OTHER, CONTEXT_TIMER, WAIT_DIRTY_LIMIT },
	[SUMMED_RECLAIM] = { SPAN_RUNNING, .traits = WAIT_FOR_MEMORY },
	[SUMMED_MEMORY] = { SPAN_BLOCKED, WAIT_OTHER, CONTEXT_UNKNOWN, WAIT_FOR_MEMORY },
	[SUMMED_TIMER] = { SPAN_BLOCKED, WAIT_OTHER, CONTEXT_TIMER },
	[SUMMED_NETWORK] = { SPAN_BLOCKED, WAIT_OTHER, CONTEXT_NETWORK },
	[SUMMED_INTERRUPT] = { SPAN_BLOCKED, WAIT_OTHER, CONTEXT_INTERRUPT },
	[SUMMED_TASKS] = { SPAN_BLOCKED, WAIT_OTHER, CONTEXT_TASK },
	[SUMMED_OTHER] = { SPAN_BLOCKED, WAIT_OTHER },
};

static unsigned field_of_sleep(const struct span *span)
{
	const struct sleep *sleep = &span->sleep;

	if (sleep->class.traits & WAIT_DIRTY_LIMIT)
		return SUMMED_DIRTY_LIMIT;
	if ((sleep->class.traits | span->traits) & WAIT_FOR_MEMORY)
		return SUMMED_MEMORY;
	if (sleep->class.kind == WAIT_SLEEP || sleep->waker.context == CONTEXT_TIMER)
		return SUMMED_TIMER;
	if (sleep->class.kind == WAIT_DISK || sleep->queuer.context == CONTEXT_DISK)
		return SUMMED_DISK;
	for (unsigned field = SUMMED_DISK; field < SUMMED_OTHER; field++)
		if (causes[field].context == sleep->waker.context && !causes[field].traits)
			return field;
	return SUMMED_OTHER;
}

static unsigned field_of(const struct span *span)
{
	if (span->state == SPAN_BLOCKED)
		return field_of_sleep(span);
	if (span->state == SPAN_RUNNING)
		return span->traits & WAIT_FOR_MEMORY ? SUMMED_RECLAIM : SUMMED_RUNNING;
	return span->state == SPAN_THROTTLED ? SUMMED_CPU_LIMIT : SUMMED_CPU;
}

static uint32_t device_of(const struct sleep *sleep)
{
	return sleep->waker.device ? sleep->waker.device : sleep->queuer.device;
}

void span_sums_add(struct span_sums *sums, const struct span *span)
{
	unsigned field = field_of(span), cause = field - SUMMED_RUNNING;
	int64_t length = span->end - span->start;

	if (!sums->count++)
		sums->first = *span;
	sums->waits += span->state != SPAN_RUNNING;
	sums->ns[cause] += length;
	if (length <= sums->longest[cause])
		return;
	sums->longest[cause] = length;
	if (field == SUMMED_TASKS)
		sums->waker = span->sleep.waker.task;
	else if (field == SUMMED_DISK)
		sums->device = device_of(&span->sleep);
	else if (field == SUMMED_CPU_LIMIT)
		sums->limit = span->limit;
}

void span_sums_keep(struct trace *trace, const struct span_sums *sums)
{
	span_keep(trace, &sums->first);
	trace_keep_task_info(trace, sums->waker);
	trace_keep_name(trace, sums->limit);
}

static void set_unless_zero(struct row row, unsigned field, uint64_t value)
{
	if (value)
		row_set(row, field, value);
}

static struct row add_stretch(struct batch *batch, type_id type, int64_t time, unsigned cpu,
			      const struct span *first)
{
	struct row row = batch_add(batch, type, time, cpu, first->who);

	row_set(row, STRETCH_SINCE, (uint64_t)first->start);
	set_unless_zero(row, STRETCH_IN_SCOPE, first->in_scope);
	return row;
}

static void store_sleep(struct trace *trace, struct row row, const struct span *span)
{
	const struct sleep *sleep = &span->sleep;

	row_set(row, KEPT_WAIT,
		trace_name(trace, wait_kind_names[MAX(sleep->class.kind, WAIT_OTHER)]));
	set_unless_zero(row, KEPT_OBJECT, sleep->object);
	set_unless_zero(row, KEPT_SYSCALL, sleep->syscall);
	set_unless_zero(row, KEPT_ADDRESS, sleep->address);
	set_unless_zero(row, KEPT_WORK, sleep->work);
	set_unless_zero(row, KEPT_INTERRUPT, sleep->interrupt);
	set_unless_zero(row, KEPT_STACK, sleep->stack);
	set_unless_zero(row, KEPT_USER_STACK, sleep->user_stack);
	set_unless_zero(row, STRETCH_DEVICE, device_of(sleep));
	set_unless_zero(row, KEPT_DELAY, (uint64_t)(span->end - sleep->woken_at));
	set_unless_zero(row, KEPT_TRAITS,
			span->traits | sleep->class.traits |
				sleep->uninterruptible * KEPT_UNINTERRUPTIBLE |
				sleep->is_lock * KEPT_IS_LOCK | sleep->by_stack * KEPT_BY_STACK |
				sleep->repeats * KEPT_REPEATS);
	row_set_context(trace, row, KEPT_WAKER_CONTEXT, sleep->waker.context);
	row_set_waker(trace, row, STRETCH_WAKER_TASK, sleep->waker.task);
	if (sleep->queuer.context == CONTEXT_UNKNOWN)
		return;
	row_set_context(trace, row, KEPT_QUEUER_CONTEXT, sleep->queuer.context);
	row_set_waker(trace, row, KEPT_QUEUER_TASK, sleep->queuer.task);
	row_set(row, KEPT_QUEUED, (uint64_t)(span->end - sleep->queued_at));
}

void store_span(struct batch *batch, int64_t time, const struct span *span)
{
	struct trace *trace = batch->trace;
	struct row row = add_stretch(batch, EVENT_TRACE_SPAN, time, span->cpu, span);

	row_set(row, KEPT_DURATION, (uint64_t)(span->end - span->start));
	row_set(row, KEPT_STATE, trace_name(trace, span_state_names[span->state]));
	row_set_waker(trace, row, KEPT_PARENT_TASK, span->parent);
	set_unless_zero(row, KEPT_TRAITS, span->traits);
	set_unless_zero(row, KEPT_UNFINISHED, span->unfinished);
	set_unless_zero(row, KEPT_TURN, !span->traced);
	if (span->state == SPAN_THROTTLED)
		set_unless_zero(row, STRETCH_LIMIT, span->limit);
	if (span->state == SPAN_BLOCKED)
		store_sleep(trace, row, span);
}

void store_sums(struct batch *batch, int64_t time, struct span_sums *sums)
{
	if (sums->count == 1)
		store_span(batch, time, &sums->first);
	if (sums->count > 1) {
		struct row row =
			add_stretch(batch, EVENT_TRACE_SUMMED, time, CPU_UNKNOWN, &sums->first);

		row_set(row, SUMMED_WAITS, sums->waits);
		for (unsigned cause = 0; cause < SUMMED_CAUSES; cause++)
			set_unless_zero(row, SUMMED_RUNNING + cause, (uint64_t)sums->ns[cause]);
		row_set_waker(batch->trace, row, STRETCH_WAKER_TASK, sums->waker);
		set_unless_zero(row, STRETCH_DEVICE, sums->device);
		set_unless_zero(row, STRETCH_LIMIT, sums->limit);
	}
	if (sums->count)
		*sums = (struct span_sums){ 0 };
}

/* The mirror of row_set_waker. */
static task_info_id task_in(struct trace *trace, struct row row, unsigned first)
{
	if (!row_has(row, first))
		return TASK_INFO_NONE;
	return trace_add_task_info(trace, row_value(row, first), ID_UNKNOWN,
				   (int32_t)row_get(row, first + 1),
				   (string_id)row_get(row, first + 2));
}

/* The place of a field's value among some names, or 0. */
static unsigned place_among(const struct trace *trace, struct row row, unsigned field,
			    const char *const *names, unsigned count)
{
	const char *name = trace_string(trace, row_get(row, field))->text;

	while (--count && strcmp(name, names[count]) != 0)
		;
	return count;
}

static struct wake_source source_in(struct trace *trace, struct row row, unsigned context_field,
				    unsigned task_field)
{
	enum wake_context context = context_in(trace, row, context_field);

	return (struct wake_source){ context, task_in(trace, row, task_field),
				     context == CONTEXT_DISK
					     ? (uint32_t)row_get(row, STRETCH_DEVICE)
					     : 0 };
}

static struct sleep sleep_in(struct trace *trace, struct row row, int64_t end)
{
	uint64_t traits = row_get(row, KEPT_TRAITS);

	return (struct sleep){
		.class = { place_among(trace, row, KEPT_WAIT, wait_kind_names, WAIT_CPU),
			   traits & KEPT_WAIT_TRAITS },
		.syscall = (string_id)row_get(row, KEPT_SYSCALL),
		.object = (string_id)row_get(row, KEPT_OBJECT),
		.stack = (string_id)row_get(row, KEPT_STACK),
		.user_stack = (string_id)row_get(row, KEPT_USER_STACK),
		.work = (string_id)row_get(row, KEPT_WORK),
		.interrupt = (string_id)row_get(row, KEPT_INTERRUPT),
		.address = row_get(row, KEPT_ADDRESS),
		.waker = source_in(trace, row, KEPT_WAKER_CONTEXT, STRETCH_WAKER_TASK),
		.queuer = source_in(trace, row, KEPT_QUEUER_CONTEXT, KEPT_QUEUER_TASK),
		.woken_at = wrapping_sub(end, MAX((int64_t)row_get(row, KEPT_DELAY), 0)),
		.queued_at = wrapping_sub(end, (int64_t)row_get(row, KEPT_QUEUED)),
		.uninterruptible = traits & KEPT_UNINTERRUPTIBLE,
		.is_lock = traits & KEPT_IS_LOCK,
		.by_stack = traits & KEPT_BY_STACK,
		.repeats = traits & KEPT_REPEATS,
	};
}

/* The parts that --keep has deleted held the beginning of some, and a copy may end in one. */
static void publish(struct sched_threads *threads, struct span span)
{
	span.start = MAX(span.start, trace_covered_since(threads->trace));
	span.end = MIN(span.end, threads->trace->info.end);
	span.sleep.woken_at = MIN(span.sleep.woken_at, span.end);
	if (span.start < span.end)
		sched_threads_add_span(threads, &span);
}

static struct span stretch_in(const struct batch *batch, uint32_t event)
{
	struct row row = batch_row(batch, event);

	return (struct span){ .start = (int64_t)row_get(row, STRETCH_SINCE),
			      .who = batch->task_info[event],
			      .limit = (string_id)row_get(row, STRETCH_LIMIT),
			      .cpu = CPU_UNKNOWN,
			      .traced = true,
			      .in_scope = row_get(row, STRETCH_IN_SCOPE) };
}

/* Only turns come in each CPU's own order, so no other span may say that it ran there. */
static struct span span_in(const struct batch *batch, uint32_t event)
{
	struct row row = batch_row(batch, event);
	struct span span = stretch_in(batch, event);
	struct trace *trace = batch->trace;

	span.end = saturating_add(span.start, (int64_t)row_get(row, KEPT_DURATION));
	span.state = (uint8_t)place_among(trace, row, KEPT_STATE, span_state_names, SPAN_STATES);
	span.parent = task_in(trace, row, KEPT_PARENT_TASK);
	span.traits = row_get(row, KEPT_TRAITS) & (WAIT_FOR_MEMORY | WAIT_MEMORY_LIMIT);
	span.traced = !row_get(row, KEPT_TURN);
	span.unfinished = row_get(row, KEPT_UNFINISHED);
	if (span.state != SPAN_RUNNING || !span.traced)
		span.cpu = batch->cpu[event];
	if (span.state == SPAN_BLOCKED)
		span.sleep = sleep_in(trace, row, span.end);
	return span;
}

/* Returns their end. */
static int64_t spread_sums(struct sched_threads *threads, const struct batch *batch, uint32_t event)
{
	struct row row = batch_row(batch, event);
	struct span span = stretch_in(batch, event);
	task_info_id waker = task_in(batch->trace, row, STRETCH_WAKER_TASK);
	int64_t left[SUMMED_OTHER + 1], total = 0;

	for (unsigned field = SUMMED_RUNNING; field <= SUMMED_OTHER; field++) {
		left[field] = MAX((int64_t)row_get(row, field), 0);
		total = saturating_add(total, left[field]);
	}
	span.summed = true;
	for (int64_t rounds = MIN(total / ROUND_NS + 1, ROUNDS_MAX); rounds; rounds--) {
		for (unsigned field = SUMMED_RUNNING; field <= SUMMED_OTHER; field++) {
			enum wake_context context = causes[field].context;

			span.end = saturating_add(span.start, left[field] / rounds);
			left[field] -= left[field] / rounds;
			span.state = (uint8_t)causes[field].state;
			span.traits = causes[field].traits & WAIT_FOR_MEMORY;
			span.sleep = (struct sleep){
				.class = { causes[field].kind, causes[field].traits },
				.waker = { context,
					   context == CONTEXT_TASK ? waker : TASK_INFO_NONE,
					   context == CONTEXT_DISK
						   ? (uint32_t)row_get(row, STRETCH_DEVICE)
						   : 0 },
				.woken_at = span.end,
			};
			publish(threads, span);
			span.start = span.end;
		}
	}
	return span.end;
}

void stored_spans_take(struct stored_spans *stored, struct sched_threads *threads,
		       const struct batch *batch, uint32_t event)
{
	uint64_t task = trace_task_info(batch->trace, batch->task_info[event])->task;
	struct span *open = pointer_find(&stored->unfinished, task, 0);
	struct span span = { .traced = true };

	if (batch->task_info[event] == TASK_INFO_NONE)
		return;
	if (batch->type[event] == EVENT_TRACE_SUMMED)
		span.end = spread_sums(threads, batch, event);
	else
		span = span_in(batch, event);
	if (span.unfinished && span.traced) {
		open = open ? open : NEW(struct span);
		*open = span;
		pointer_put(&stored->unfinished, task, 0, open);
		return;
	}
	if (batch->type[event] == EVENT_TRACE_SPAN)
		publish(threads, span);
	if (open && span.traced && span.end > open->start) {
		map_remove(&stored->unfinished, task, 0);
		free(open);
	}
}

void stored_spans_finish(struct stored_spans *stored, struct sched_threads *threads, int64_t end)
{
	MAP_EACH(entry, &stored->unfinished) {
		struct span *open = pointer_in(entry->value);

		open->end = open->sleep.woken_at = end;
		publish(threads, *open);
	}
	stored_spans_free(stored);
}

bool stored_spans_open_before(const struct stored_spans *stored, int64_t time)
{
	MAP_EACH(entry, &stored->unfinished)
		if (((const struct span *)pointer_in(entry->value))->start < time)
			return true;
	return false;
}

void stored_spans_keep(const struct stored_spans *stored, struct trace *trace)
{
	MAP_EACH(entry, &stored->unfinished)
		span_keep(trace, pointer_in(entry->value));
}

void stored_spans_free(struct stored_spans *stored)
{
	MAP_EACH(entry, &stored->unfinished)
		free(pointer_in(entry->value));
	map_free(&stored->unfinished);
}

/* Fills the table of threads from switches or from stored spans, and gives its spans as `waits`. */
#include "stages/waits/stage.h"

/* What the states of threads follow from. The other fields describe their sleeps. */
#define SWITCH_STATE_FIELDS                                                                        \
	(BIT(SWITCH_PREV_TID) | BIT(SWITCH_PREV_STATE) | BIT(SWITCH_NEXT_TID) |                    \
	 BIT(SWITCH_NEXT_COMM) | BIT(SWITCH_IN_SCOPE) | BIT(SWITCH_WOKEN))
#define WAKEUP_STATE_FIELDS                                                                        \
	(BIT(WAKEUP_TARGET_TID) | BIT(WAKEUP_TARGET_CPU) | BIT(WAKEUP_TARGET_COMM) |               \
	 BIT(WAKEUP_FIRST))

const char *const span_state_names[SPAN_STATES] = {
	"unknown", "running", "runnable", "throttled", "blocked",
};

static const struct stage_ops wait_stage_ops;

static struct wait_stage *self(struct stage *stage)
{
	return CONTAINER_OF(stage, struct wait_stage, stage);
}

void spans_want_states(struct trace *trace)
{
	trace_want(trace, RESULT_WAITS, 0);
}

void spans_want(struct trace *trace)
{
	spans_want_states(trace);
	trace_want(trace, EVENT_SCHED_SWITCH, ALL_FIELDS);
	trace_want(trace, EVENT_SCHED_WAKEUP, ALL_FIELDS);
}

void spans_want_repeats(struct trace *trace)
{
	spans_want(trace);
	if (!trace->info.surveyed || trace_type(trace, EVENT_SCHED_SWITCH)->total)
		trace_want(trace, EVENT_SYSCALL_ENTRY, BIT(SYSCALL_NAME) | BIT(SYSCALL_ARG0));
}

const struct span *spans_read(struct span_reader *reader, size_t *count)
{
	struct stage *stage = pipeline_stage(reader->pipeline, &wait_stage_ops);

	*count = 0;
	if (!stage || reader->round == self(stage)->round)
		return NULL;
	reader->round = self(stage)->round;
	*count = self(stage)->threads.ended.count;
	return self(stage)->threads.ended.items;
}

const struct span *spans_read_open(struct span_reader *reader, int64_t now, size_t *count)
{
	struct stage *stage = pipeline_stage(reader->pipeline, &wait_stage_ops);

	*count = 0;
	if (!stage)
		return NULL;
	sched_threads_list_open(&self(stage)->threads, now);
	*count = self(stage)->threads.open.count;
	return self(stage)->threads.open.items;
}

static void set_sleep(struct trace *trace, struct row row, const struct sleep *sleep)
{
	const string_id names[][2] = {
		{ WAITS_OBJECT, sleep_object(trace, sleep) },
		{ WAITS_SYSCALL, sleep->syscall },
		{ WAITS_STACK, sleep->stack },
		{ WAITS_USER_STACK, sleep->user_stack },
	};

	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		if (names[i][1] != STRING_EMPTY)
			row_set(row, names[i][0], names[i][1]);
	row_set_context(trace, row, WAITS_WAKER_CONTEXT, sleep->waker.context);
	row_set_waker(trace, row, WAITS_WAKER_TASK, sleep->waker.task);
}

static void add_result(struct sched_threads *threads, const struct span *span)
{
	struct wait_stage *waits = CONTAINER_OF(threads, struct wait_stage, threads);
	enum wait_kind kind = span->state == SPAN_BLOCKED ? span->sleep.class.kind : WAIT_CPU;
	struct trace *trace = threads->trace;

	if (span->state == SPAN_RUNNING || span->state == SPAN_UNKNOWN)
		return;
	struct row row = batch_add_result(waits->batch, RESULT_WAITS, span->start, span->cpu,
					  span->who, waits->event);

	row_set(row, WAITS_DURATION, (uint64_t)wrapping_sub(span->end, span->start));
	row_set(row, WAITS_STATE, trace_name(trace, span_state_names[span->state]));
	row_set(row, WAITS_WAIT, trace_name(trace, wait_kind_names[MAX(kind, WAIT_OTHER)]));
	if (span->unfinished)
		row_set(row, WAITS_UNFINISHED, true);
	if (span->state == SPAN_BLOCKED)
		set_sleep(trace, row, &span->sleep);
	else if (span->state == SPAN_THROTTLED && span->limit != STRING_EMPTY)
		row_set(row, WAITS_OBJECT, span->limit);
}

static void warn_of_pieces(struct trace *trace)
{
	if (!trace->info.surveyed || trace_type(trace, EVENT_SCHED_SWITCH)->total ||
	    trace_type(trace, EVENT_TRACE_SPAN)->total)
		trace_warn(
			trace,
			"filters have left this file only pieces of the scheduling, so no "
			"waits are worked out (a copy that is made by task or by time keeps them)");
}

static struct stage *waits_open(struct trace *trace, bool owners)
{
	const uint64_t others = WAIT_EVENTS | PROCESS_EVENTS | EVENT_BIT(TRACE_LOST);

	if (!trace_type(trace, RESULT_WAITS)->wanted)
		return NULL;
	if (trace->info.copy.scheduling == SCHEDULING_IN_PIECES)
		warn_of_pieces(trace);
	if (trace->info.copy.scheduling >= SCHEDULING_IN_PIECES)
		return NULL;
	struct wait_stage *waits = NEW(struct wait_stage);

	waits->stage.needs_history = true;
	waits->threads.trace = trace;
	waits->threads.gap_end = TIME_MIN;
	waits->reads_stored = !trace->info.live && trace_fact(trace, FACT_SHORT_WAITS);
	if (trace->info.live || trace_type(trace, RESULT_WAITS)->wanted_fields)
		spans_want(trace);
	trace_want(trace, EVENT_SCHED_SWITCH, SWITCH_STATE_FIELDS);
	trace_want(trace, EVENT_SCHED_WAKEUP, WAKEUP_STATE_FIELDS);
	EACH_BIT(type, others | (waits->reads_stored ? STORED_SPAN_EVENTS : 0))
		trace_want(trace, (type_id)type, ALL_FIELDS);
	waits->describes_sleeps =
		trace_type(trace, EVENT_SCHED_WAKEUP)->wanted_fields & BIT(WAKEUP_CONTEXT);
	if (!trace->info.live && !trace_fact(trace, FACT_WAITS))
		trace_want(trace, RESULT_SYSCALLS, 0);
	return &waits->stage;
}

static enum coverage coverage_of(const struct trace *trace)
{
	const char *scope = trace_fact(trace, FACT_SCOPE);

	if (!trace_fact(trace, "engine"))
		return TRACES_FOREIGN;
	if (scope && !strcmp(scope, "neighbours"))
		return TRACES_NEIGHBOURS;
	return scope && !strcmp(scope, "system") ? TRACES_SYSTEM : TRACES_SCOPE;
}

/* A live trace has its facts only once it has started. */
static void begin_round(struct wait_stage *waits, struct batch *batch)
{
	struct stage *stage = &waits->stage;

	waits->batch = batch;
	waits->threads.ended.count = 0;
	waits->round++;
	if (waits->settled)
		return;
	waits->settled = true;
	waits->threads.coverage = coverage_of(stage->trace);
	waits->threads.only_members = traces_only_members(stage->trace);
	waits->threads.is_copy = stage->trace->info.copy.scheduling == SCHEDULING_OF_SELECTED;
	waits->has_switches = trace_fact(stage->trace, FACT_WAITS);
	waits->finds_repeats =
		waits->describes_sleeps &&
		trace_type(stage->trace, EVENT_SYSCALL_ENTRY)->wanted_fields & BIT(SYSCALL_ARG0);
	if (!waits->has_switches)
		waits->calls = syscall_stage_of(stage->pipeline);
	if (pipeline_delivers(stage->pipeline, RESULT_WAITS) ||
	    trace_type(stage->trace, RESULT_WAITS)->wanted_fields)
		waits->threads.on_span = add_result;
}

static void read_stored(struct wait_stage *waits, struct batch *batch)
{
	for (uint32_t i = 0; i < batch->first_result; i++) {
		waits->event = i;
		if (batch->type[i] == EVENT_TRACE_SPAN || batch->type[i] == EVENT_TRACE_SUMMED)
			stored_spans_take(&waits->stored, &waits->threads, batch, i);
		else if (batch->type[i] == EVENT_TRACE_LOST && loss_hits_tasks(batch, i))
			stage_note_loss(&waits->stage, batch, i);
	}
	waits->time = batch->watermark;
}

static void waits_run(struct stage *stage, struct batch *batch)
{
	struct wait_stage *waits = self(stage);

	begin_round(waits, batch);
	if (waits->reads_stored) {
		read_stored(waits, batch);
		return;
	}
	sched_events_read(waits, batch);
}

static void waits_finish(struct stage *stage, struct batch *batch)
{
	struct wait_stage *waits = self(stage);

	begin_round(waits, batch);
	waits->event = NO_EVENT;
	sched_threads_finish(&waits->threads, stage->trace->info.end);
	stored_spans_finish(&waits->stored, &waits->threads, stage->trace->info.end);
}

static bool waits_waiting(struct stage *stage, int64_t since, int64_t until)
{
	const struct wait_stage *waits = self(stage);

	if (!waits->reads_stored)
		return sched_threads_open_before(&waits->threads, until);
	return waits->time < saturating_add(until, STORED_SPAN_LAG_NS) ||
	       stored_spans_open_before(&waits->stored, until);
}

static void waits_keep(struct stage *stage)
{
	struct wait_stage *waits = self(stage);

	sched_threads_keep(&waits->threads);
	stored_spans_keep(&waits->stored, stage->trace);
	class_cache_free(&waits->classes);
	VECTOR_FREE(waits->quiet_calls.verdicts);
}

static void waits_close(struct stage *stage)
{
	struct wait_stage *waits = self(stage);

	sched_threads_free(&waits->threads);
	stored_spans_free(&waits->stored);
	class_cache_free(&waits->classes);
	VECTOR_FREE(waits->quiet_calls.verdicts);
	free(waits);
}

static const struct stage_ops wait_stage_ops = {
	.rank = 1,
	.open = waits_open,
	.run = waits_run,
	.finish = waits_finish,
	.waiting = waits_waiting,
	.keep = waits_keep,
	.close = waits_close,
};
REGISTER(stages, wait_stage_ops);

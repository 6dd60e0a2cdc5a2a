/* Gathers each CPU's ftrace events, and writes them as bundles. */
#include "export/perfetto/cpus.h"

#include <sched.h>

#include "event/wakeup.h"
#include "stages/stage.h"

#define STATE_PREEMPTED 0x100
/* Perfetto has no "unknown", and 0 is the highest there is. */
#define USUAL_PRIO 120

struct task_name {
	int32_t tid;
	string_id comm;
	int32_t prio;
};

struct task_switch {
	int64_t time;
	struct task_name prev, next;
	uint32_t state;
};

struct cpu {
	struct buffer events;
	bool lost;
	uint64_t lost_events; /* a gap of unknown size counts as one */
	/* The last switch waits until the next one shows that its task really ran in between. */
	struct task_switch held;
	bool holding;
};

struct cpu_tracks {
	struct packets *packets;
	VECTOR(struct cpu) all;
	struct task_name idle;
	bool only_scope; /* the trace has no other tasks' switches, and marks those of its own */
	bool lacks_switches;   /* so it has been seen, or it is the trace of one command */
	struct map in_scope;   /* by tid */
	struct map run_starts; /* by the tid and the end of a run, for the batch at hand */
};

/* An ftrace event that is being written. */
struct nesting {
	size_t event, payload;
};

struct cpu_tracks *cpu_tracks_create(struct packets *packets)
{
	struct cpu_tracks *cpus = NEW(struct cpu_tracks);
	const char *scope = trace_fact(packets->trace, FACT_SCOPE);

	cpus->packets = packets;
	cpus->idle = (struct task_name){ 0, trace_name(packets->trace, "swapper"), USUAL_PRIO };
	cpus->only_scope = (scope && !strcmp(scope, "tasks")) ||
			   packets->trace->info.copy.scheduling == SCHEDULING_OF_SELECTED;
	cpus->lacks_switches = cpus->only_scope || (!scope && packets->trace->info.command);
	return cpus;
}

void cpu_tracks_destroy(struct cpu_tracks *cpus)
{
	for (size_t i = 0; i < cpus->all.count; i++)
		buffer_free(&cpus->all.items[i].events);
	VECTOR_FREE(cpus->all);
	map_free(&cpus->in_scope);
	map_free(&cpus->run_starts);
	free(cpus);
}

static struct nesting ftrace_begin(struct buffer *out, int64_t time, int32_t tid, unsigned kind)
{
	size_t event = proto_begin(out, PB_BUNDLE_EVENT);

	proto_number(out, PB_FTRACE_TIMESTAMP, packet_time(time));
	proto_number(out, PB_FTRACE_PID, (uint64_t)MAX(tid, 0));
	return (struct nesting){ event, proto_begin(out, kind) };
}

static struct nesting ftrace_begin_as(struct buffer *out, const struct batch *batch, uint32_t event,
				      unsigned kind)
{
	return ftrace_begin(out, batch->time[event],
			    trace_task_info(batch->trace, batch->task_info[event])->tid, kind);
}

static void ftrace_end(struct buffer *out, struct nesting nesting)
{
	proto_end(out, nesting.payload);
	proto_end(out, nesting.event);
}

static void add_name(struct buffer *out, unsigned field, const struct trace *trace, uint64_t id)
{
	const struct string *name = trace_string(trace, id);

	if (name->plain) {
		buffer_add_varint(out, field << 3 | WIRE_SIZED);
		buffer_add_sized(out, name->text, name->length);
	} else {
		proto_text(out, field, name->text, name->length);
	}
}

static void write_held(struct cpu_tracks *cpus, struct cpu *cpu)
{
	const struct task_switch *change = &cpu->held;
	struct buffer *out = &cpu->events;
	struct nesting nesting =
		ftrace_begin(out, change->time, change->prev.tid, PB_FTRACE_SCHED_SWITCH);

	add_name(out, PB_SWITCH_PREV_COMM, cpus->packets->trace, change->prev.comm);
	proto_number(out, PB_SWITCH_PREV_PID, (uint64_t)change->prev.tid);
	proto_number(out, PB_SWITCH_PREV_PRIO, (uint64_t)change->prev.prio);
	proto_number(out, PB_SWITCH_PREV_STATE, change->state);
	add_name(out, PB_SWITCH_NEXT_COMM, cpus->packets->trace, change->next.comm);
	proto_number(out, PB_SWITCH_NEXT_PID, (uint64_t)change->next.tid);
	proto_number(out, PB_SWITCH_NEXT_PRIO, (uint64_t)change->next.prio);
	ftrace_end(out, nesting);
}

/* The bits that Linux has reported since 4.14. */
static uint32_t state_bits(const struct string *state)
{
	static const uint8_t bits[256] = { ['S'] = 1,    ['D'] = 2,    ['T'] = 4,    ['t'] = 8,
					   ['X'] = 0x10, ['Z'] = 0x20, ['P'] = 0x40, ['I'] = 0x80 };

	if (state->length && state->text[state->length - 1] == '+')
		return STATE_PREEMPTED;
	return bits[(unsigned char)state->text[0]];
}

static int32_t prio_in(struct row row, unsigned field)
{
	return row_has(row, field) ? (int32_t)row_value(row, field) : USUAL_PRIO;
}

void cpu_tracks_expect(struct cpu_tracks *cpus, struct span_reader *reader, int64_t since)
{
	struct trace *trace = cpus->packets->trace;
	size_t count;
	const struct span *spans = spans_read(reader, &count);
	const bool *selected = count ? spans_select(reader, trace, spans, count) : NULL;

	map_clear(&cpus->run_starts);
	for (size_t i = 0; i < count; i++) {
		int32_t tid = trace_task_info(trace, spans[i].who)->tid;

		if (selected[i] && spans[i].state == SPAN_RUNNING && tid > 0)
			*map_at(&cpus->run_starts, (uint64_t)tid, (uint64_t)spans[i].end) =
				(uint64_t)MAX(spans[i].start, since);
	}
}

/* A task that was running when the trace began, or a gap ended, has no switch to it. */
static void start_running(struct cpu_tracks *cpus, struct cpu *cpu,
			  const struct task_switch *change)
{
	const uint64_t *start =
		map_find(&cpus->run_starts, (uint64_t)change->prev.tid, (uint64_t)change->time);

	if (!start || (int64_t)*start >= change->time ||
	    (cpu->holding &&
	     (cpu->held.next.tid == change->prev.tid || (int64_t)*start < cpu->held.time)))
		return;
	cpu->held.next = cpus->idle;
	if (cpu->holding)
		write_held(cpus, cpu);
	cpu->held = (struct task_switch){ (int64_t)*start, cpus->idle, change->prev, 0 };
	cpu->holding = true;
}

static void add_switch(struct cpu_tracks *cpus, struct cpu *cpu, const struct batch *batch,
		       uint32_t event)
{
	struct row row = batch_row(batch, event);
	struct task_switch change = {
		.time = batch->time[event],
		.prev = { (int32_t)row_get(row, SWITCH_PREV_TID),
			  trace_task_info(batch->trace, batch->task_info[event])->comm,
			  prio_in(row, SWITCH_PREV_PRIO) },
		.next = { (int32_t)row_get(row, SWITCH_NEXT_TID),
			  (string_id)row_get(row, SWITCH_NEXT_COMM),
			  prio_in(row, SWITCH_NEXT_PRIO) },
		.state = state_bits(trace_string(batch->trace, row_get(row, SWITCH_PREV_STATE))),
	};

	start_running(cpus, cpu, &change);
	/*
	 * A scope, a filter or a loss has taken the switches in between. Perfetto would show the
	 * last task as running for ever, so that stretch is left blank.
	 */
	bool is_broken = cpu->holding && cpu->held.next.tid != change.prev.tid;

	cpus->lacks_switches |= is_broken && !batch->trace->info.gaps;
	if (row_has(row, SWITCH_IN_SCOPE))
		map_at(&cpus->in_scope, (uint64_t)change.prev.tid, 0);
	if (is_broken || (cpus->only_scope && !row_has(row, SWITCH_IN_SCOPE))) {
		cpu->held.next = change.prev = cpus->idle;
		change.state = 0;
	}
	if (cpu->holding)
		write_held(cpus, cpu);
	cpu->held = change;
	cpu->holding = true;
}

/* Ends what the CPU runs at this time, from which on the trace does not tell. */
static void stop_running(struct cpu_tracks *cpus, struct cpu *cpu, int64_t time)
{
	struct task_name running = cpu->held.next;

	if (!cpu->holding || !running.tid)
		return;
	if (time <= cpu->held.time ||
	    (cpus->lacks_switches && !map_find(&cpus->in_scope, (uint64_t)running.tid, 0))) {
		cpu->held.next = cpus->idle;
		return;
	}
	write_held(cpus, cpu);
	cpu->held = (struct task_switch){ time, running, cpus->idle, 0 };
}

/*
 * Perfetto takes the task of a sched_waking for the waker, and its time for when the sleep ends.
 * Without a task, the flag of an interrupt keeps it from naming the idle one.
 */
static void add_waking(struct buffer *out, int64_t time, int32_t waker, struct task_name target,
		       const struct trace *trace, uint64_t cpu)
{
	size_t event = proto_begin(out, PB_BUNDLE_EVENT);

	proto_number(out, PB_FTRACE_TIMESTAMP, packet_time(time));
	proto_number(out, PB_FTRACE_PID, (uint64_t)MAX(waker, 0));
	proto_number(out, PB_FTRACE_FLAGS, waker > 0 ? 0 : FUNC_IN_HARDIRQ);
	struct nesting nesting = { event, proto_begin(out, PB_FTRACE_SCHED_WAKING) };

	add_name(out, PB_WAKING_COMM, trace, target.comm);
	proto_number(out, PB_WAKING_PID, (uint64_t)target.tid);
	proto_number(out, PB_WAKING_TARGET_CPU, cpu);
	ftrace_end(out, nesting);
}

/* The event's own task may be only whoever had the CPU on which the wake-up ended. */
static void add_wakeup(struct buffer *out, const struct batch *batch, uint32_t event)
{
	struct row row = batch_row(batch, event);
	struct task_name target = { (int32_t)row_get(row, WAKEUP_TARGET_TID),
				    (string_id)row_get(row, WAKEUP_TARGET_COMM) };

	add_waking(out, batch->time[event], (int32_t)row_get(row, WAKEUP_WAKER_TID), target,
		   batch->trace, row_get(row, WAKEUP_TARGET_CPU));
}

/* A file with sched_waking alone tells of a wake-up when its task next runs. */
static void add_earlier_wakeup(struct cpu *cpu, const struct batch *batch, uint32_t event)
{
	struct row row = batch_row(batch, event);

	if (row_has(row, SWITCH_WOKEN))
		add_waking(&cpu->events,
			   wrapping_sub(batch->time[event], (int64_t)row_value(row, SWITCH_WOKEN)),
			   (int32_t)row_get(row, SWITCH_WAKER_TID), cpu->held.next, batch->trace,
			   batch->cpu[event]);
}

static void add_irq(struct buffer *out, const struct batch *batch, uint32_t event)
{
	static const unsigned kinds[2][2] = { { PB_FTRACE_IRQ_EXIT, PB_FTRACE_IRQ_ENTRY },
					      { PB_FTRACE_SOFTIRQ_EXIT, PB_FTRACE_SOFTIRQ_ENTRY } };
	struct row row = batch_row(batch, event);
	unsigned kind = kinds[row_get(row, IRQ_SOFT) != 0][batch->type[event] == EVENT_IRQ_ENTRY];
	struct nesting nesting = ftrace_begin_as(out, batch, event, kind);

	proto_number(out, PB_IRQ_NUMBER, row_get(row, IRQ_NUMBER));
	if (kind == PB_FTRACE_IRQ_ENTRY)
		add_name(out, PB_IRQ_NAME, batch->trace, row_get(row, IRQ_NAME));
	/* Perfetto has no "unknown", and nearly every interrupt is handled. */
	if (kind == PB_FTRACE_IRQ_EXIT)
		proto_number(out, PB_IRQ_HANDLED,
			     !row_has(row, IRQ_HANDLED) || row_value(row, IRQ_HANDLED));
	ftrace_end(out, nesting);
}

/* Tells Perfetto that a thread id begins a new life. */
static void add_fork(struct buffer *out, const struct batch *batch, uint32_t event)
{
	struct row row = batch_row(batch, event);
	struct nesting nesting = ftrace_begin_as(out, batch, event, PB_FTRACE_TASK_NEWTASK);

	proto_number(out, PB_NEWTASK_PID, row_get(row, FORK_CHILD));
	add_name(out, PB_NEWTASK_COMM, batch->trace,
		 trace_task_info(batch->trace, batch->task_info[event])->comm);
	proto_number(out, PB_NEWTASK_CLONE_FLAGS, row_get(row, FORK_THREAD) ? CLONE_THREAD : 0);
	ftrace_end(out, nesting);
}

static void add_rename(struct buffer *out, const struct batch *batch, uint32_t event)
{
	struct row row = batch_row(batch, event);
	struct nesting nesting = ftrace_begin_as(out, batch, event, PB_FTRACE_TASK_RENAME);

	proto_number(out, PB_RENAME_PID, row_get(row, RENAME_TARGET_TID));
	add_name(out, PB_RENAME_OLDCOMM, batch->trace, row_get(row, RENAME_OLD_COMM));
	add_name(out, PB_RENAME_NEWCOMM, batch->trace, row_get(row, RENAME_NEW_COMM));
	ftrace_end(out, nesting);
}

/* Perfetto names a process after its parent, until its main thread is renamed. */
static void add_exec(struct buffer *out, const struct batch *batch, uint32_t event)
{
	const struct task_info *task = trace_task_info(batch->trace, batch->task_info[event]);

	if (task->tid <= 0 || !task->comm)
		return;
	struct nesting nesting = ftrace_begin_as(out, batch, event, PB_FTRACE_TASK_RENAME);

	proto_number(out, PB_RENAME_PID, (uint64_t)task->tid);
	add_name(out, PB_RENAME_NEWCOMM, batch->trace, task->comm);
	ftrace_end(out, nesting);
}

static void write_bundle(struct cpu_tracks *cpus, struct cpu *cpu)
{
	struct buffer *out = cpus->packets->out;

	if (!cpu->events.size)
		return;
	size_t packet = proto_begin(out, PB_TRACE_PACKET);
	size_t bundle = proto_begin(out, PB_PACKET_FTRACE_EVENTS);

	proto_number(out, PB_BUNDLE_CPU, (uint64_t)(cpu - cpus->all.items));
	if (cpu->lost)
		proto_number(out, PB_BUNDLE_LOST_EVENTS, true);
	buffer_add(out, cpu->events.data, cpu->events.size);
	proto_end(out, bundle);
	proto_number(out, PB_PACKET_SEQUENCE_ID, PACKETS_SEQUENCE);
	proto_end(out, packet);
	cpu->events.size = 0;
	cpu->lost = false;
}

bool cpu_tracks_add(struct cpu_tracks *cpus, const struct batch *batch, uint32_t event)
{
	if (batch->cpu[event] >= PERFETTO_CPUS_MAX)
		return false;
	struct cpu *cpu = VECTOR_AT(cpus->all, batch->cpu[event]);

	switch (batch->type[event]) {
	case EVENT_SCHED_SWITCH:
		add_switch(cpus, cpu, batch, event);
		add_earlier_wakeup(cpu, batch, event);
		break;
	case EVENT_SCHED_WAKEUP:
		add_wakeup(&cpu->events, batch, event);
		break;
	case EVENT_PROCESS_FORK:
		add_fork(&cpu->events, batch, event);
		break;
	case EVENT_PROCESS_RENAME:
		add_rename(&cpu->events, batch, event);
		break;
	case EVENT_PROCESS_EXEC:
		add_exec(&cpu->events, batch, event);
		break;
	default:
		add_irq(&cpu->events, batch, event);
	}
	return true;
}

void cpu_tracks_lose(struct cpu_tracks *cpus, const struct batch *batch, uint32_t event,
		     int64_t since)
{
	struct cpu *cpu =
		VECTOR_AT(cpus->all, batch->cpu[event] < PERFETTO_CPUS_MAX ? batch->cpu[event] : 0);

	for (size_t i = 0; loss_hits_builtins(batch, event) && i < cpus->all.count; i++)
		stop_running(cpus, &cpus->all.items[i], since);
	write_bundle(cpus, cpu);
	cpu->lost = true;
	cpu->lost_events += MAX(row_get(batch_row(batch, event), LOST_COUNT), 1);
}

void cpu_tracks_flush(struct cpu_tracks *cpus)
{
	for (size_t i = 0; i < cpus->all.count; i++)
		write_bundle(cpus, &cpus->all.items[i]);
}

/* The viewer warns of lost data if the kernel's counts at the start and at the end differ. */
static void write_loss_counts(struct cpu_tracks *cpus, unsigned phase)
{
	struct buffer *out = cpus->packets->out;
	size_t packet = proto_begin(out, PB_TRACE_PACKET);
	size_t stats = proto_begin(out, PB_PACKET_FTRACE_STATS);

	proto_number(out, PB_STATS_PHASE, phase);
	for (size_t i = 0; i < cpus->all.count; i++) {
		size_t counts = proto_begin(out, PB_STATS_CPU);

		proto_number(out, PB_CPU_STATS_CPU, i);
		proto_number(out, PB_CPU_STATS_OVERRUN,
			     phase == PB_END_OF_TRACE ? cpus->all.items[i].lost_events : 0);
		proto_end(out, counts);
	}
	proto_end(out, stats);
	proto_number(out, PB_PACKET_SEQUENCE_ID, PACKETS_SEQUENCE);
	proto_end(out, packet);
}

/* Older viewers warn only of what the tracing service itself has lost. */
static void write_loss_total(struct buffer *out, uint64_t lost)
{
	size_t packet = proto_begin(out, PB_TRACE_PACKET);
	size_t stats = proto_begin(out, PB_PACKET_TRACE_STATS);
	size_t buffer = proto_begin(out, PB_TRACE_STATS_BUFFER);

	proto_number(out, PB_BUFFER_PACKET_LOSS, lost);
	proto_end(out, buffer);
	proto_end(out, stats);
	proto_number(out, PB_PACKET_SEQUENCE_ID, PACKETS_SEQUENCE);
	proto_end(out, packet);
}

void cpu_tracks_finish(struct cpu_tracks *cpus, int64_t end)
{
	uint64_t lost = 0;

	for (size_t i = 0; i < cpus->all.count; i++) {
		struct cpu *cpu = &cpus->all.items[i];

		stop_running(cpus, cpu, end);
		if (cpu->holding)
			write_held(cpus, cpu);
		lost += cpu->lost_events;
	}
	cpu_tracks_flush(cpus);
	if (lost) {
		write_loss_total(cpus->packets->out, lost);
		write_loss_counts(cpus, PB_START_OF_TRACE);
		write_loss_counts(cpus, PB_END_OF_TRACE);
	}
}

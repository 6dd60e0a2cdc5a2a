/* Gathers each CPU's ftrace events, and writes them as bundles. */
#include "export/perfetto/cpus.h"

#include <sched.h>

#define STATE_PREEMPTED 0x100

struct task_name {
	int32_t tid;
	string_id comm;
};

struct task_switch {
	int64_t time;
	struct task_name prev, next;
	uint32_t state;
};

struct cpu {
	struct buffer events;
	bool lost;
	/* The last switch waits until the next one shows that its task really ran in between. */
	struct task_switch held;
	bool holding;
};

struct cpu_tracks {
	struct packets *packets;
	VECTOR(struct cpu) all;
	struct task_name idle;
};

/* An ftrace event that is being written. */
struct nesting {
	size_t event, payload;
};

struct cpu_tracks *cpu_tracks_create(struct packets *packets)
{
	struct cpu_tracks *cpus = NEW(struct cpu_tracks);

	cpus->packets = packets;
	cpus->idle.comm = trace_name(packets->trace, "swapper");
	return cpus;
}

void cpu_tracks_destroy(struct cpu_tracks *cpus)
{
	for (size_t i = 0; i < cpus->all.count; i++)
		buffer_free(&cpus->all.items[i].events);
	VECTOR_FREE(cpus->all);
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
	proto_number(out, PB_SWITCH_PREV_STATE, change->state);
	add_name(out, PB_SWITCH_NEXT_COMM, cpus->packets->trace, change->next.comm);
	proto_number(out, PB_SWITCH_NEXT_PID, (uint64_t)change->next.tid);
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

static void add_switch(struct cpu_tracks *cpus, struct cpu *cpu, const struct batch *batch,
		       uint32_t event)
{
	struct row row = batch_row(batch, event);
	struct task_switch change = {
		.time = batch->time[event],
		.prev = { (int32_t)row_get(row, SWITCH_PREV_TID),
			  trace_task_info(batch->trace, batch->task_info[event])->comm },
		.next = { (int32_t)row_get(row, SWITCH_NEXT_TID),
			  (string_id)row_get(row, SWITCH_NEXT_COMM) },
		.state = state_bits(trace_string(batch->trace, row_get(row, SWITCH_PREV_STATE))),
	};

	/*
	 * A scope, a filter or a loss has taken the switches in between. Perfetto would show the
	 * last task as running for ever, so that stretch is left blank.
	 */
	if (cpu->holding && cpu->held.next.tid != change.prev.tid) {
		cpu->held.next = change.prev = cpus->idle;
		change.state = 0;
	}
	if (cpu->holding)
		write_held(cpus, cpu);
	cpu->held = change;
	cpu->holding = true;
}

static void add_wakeup(struct buffer *out, const struct batch *batch, uint32_t event)
{
	struct row row = batch_row(batch, event);
	struct nesting nesting = ftrace_begin_as(out, batch, event, PB_FTRACE_SCHED_WAKING);

	add_name(out, PB_WAKING_COMM, batch->trace, row_get(row, WAKEUP_TARGET_COMM));
	proto_number(out, PB_WAKING_PID, row_get(row, WAKEUP_TARGET_TID));
	proto_number(out, PB_WAKING_TARGET_CPU, row_get(row, WAKEUP_TARGET_CPU));
	ftrace_end(out, nesting);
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
	case EVENT_TRACE_LOST:
		write_bundle(cpus, cpu);
		cpu->lost = true;
		break;
	default:
		add_irq(&cpu->events, batch, event);
	}
	return true;
}

void cpu_tracks_flush(struct cpu_tracks *cpus)
{
	for (size_t i = 0; i < cpus->all.count; i++)
		write_bundle(cpus, &cpus->all.items[i]);
}

void cpu_tracks_finish(struct cpu_tracks *cpus)
{
	for (size_t i = 0; i < cpus->all.count; i++)
		if (cpus->all.items[i].holding)
			write_held(cpus, &cpus->all.items[i]);
	cpu_tracks_flush(cpus);
}

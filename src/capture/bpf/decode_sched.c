/* Switches, wake-ups and sleeping threads. */
#include "capture/bpf/decoder.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "capture/bpf/sched_record.h"

/* The kernel's bits of a task's state, and the letters that its own tracer shows for them. */
#define STATE_LETTERS "SDTtXZP"
#define STATE_IDLE 0x402 /* uninterruptible, but no load */
#define STATE_REPORTED 0x7f

static const char *const blocked_on_names[BLOCKED_ON_KINDS] = {
	[BLOCKED_ON_IO] = "io",
	[BLOCKED_ON_PIPE] = "pipe",
	[BLOCKED_ON_SOCKET] = "socket",
	[BLOCKED_ON_LOCK] = "lock",
};

static char state_letter(uint32_t state)
{
	if (state == SWITCH_PREEMPTED || !state)
		return 'R';
	if ((state & STATE_IDLE) == STATE_IDLE)
		return 'I';
	if (!(state & STATE_REPORTED))
		return 'D';
	return STATE_LETTERS[31 - __builtin_clz(state & STATE_REPORTED)];
}

static string_id state_name(struct decoder *decoder, uint32_t state)
{
	char letter = state_letter(state);

	return names_add(&decoder->trace->names, &letter, 1);
}

/* `first` is the type's field `syscall`, which `blocked_on` and `address` follow. */
static void set_blocking(struct decoder *decoder, struct row row, unsigned first,
			 const struct blocking *blocking)
{
	if (blocking->call >= 0)
		row_set(row, first,
			decoder_call_name(decoder, blocking->compat, (uint32_t)blocking->call));
	if (blocking->on && blocking->on < BLOCKED_ON_KINDS)
		row_set(row, first + 1, trace_name(decoder->trace, blocked_on_names[blocking->on]));
	if (blocking->address)
		row_set(row, first + 2, blocking->address);
}

void decode_switch(struct decoder *decoder, const struct record *record)
{
	const struct switch_record *change = (const void *)record;
	struct row row = decoder_add(decoder, record, EVENT_SCHED_SWITCH,
				     decoder_task_info(decoder, record));

	row_set(row, SWITCH_PREV_TID, change->prev_tid);
	row_set(row, SWITCH_PREV_STATE, state_name(decoder, record->detail));
	row_set(row, SWITCH_NEXT_TID, change->next_tid);
	row_set(row, SWITCH_NEXT_COMM,
		name_in_field(decoder->trace, change->next_comm, COMM_BYTES));
	row_set(row, SWITCH_PREV_PRIO, (uint64_t)change->prev_prio);
	row_set(row, SWITCH_NEXT_PRIO, (uint64_t)change->next_prio);
	if (!record_has(record, RECORD_FOREIGN | RECORD_NO_TASK))
		row_set(row, SWITCH_IN_SCOPE, true);
	if (decoder_wants(decoder, EVENT_WAIT_STATE))
		set_blocking(decoder, row, SWITCH_SYSCALL, &change->blocking);
}

static struct wake_source source_of(struct decoder *decoder, struct waker waker)
{
	struct wake_source source = { waker.context < WAKE_CONTEXTS ? waker.context
								    : CONTEXT_UNKNOWN };

	if (waker.context == CONTEXT_TASK && waker.id)
		source.task = threads_get(&decoder->threads, waker.id)->task_info;
	else if (waker.context == CONTEXT_DISK)
		source.device = waker.id;
	return source;
}

void decode_waking(struct decoder *decoder, const struct record *record)
{
	const struct waking_record *begun = (const void *)record;
	const struct waking waking = {
		.target_tid = (int32_t)record->detail,
		.stack = decoder_record_stack(decoder, record),
		.waker = source_of(decoder, begun->waker),
		.queuer = source_of(decoder, begun->queuer),
		.time = decoder->time,
		.queued_at = decoder->time - (int64_t)(record->time_ns - begun->queued_ns),
	};

	wakings_add(&decoder->wakings, &waking);
}

void decode_wakeup(struct decoder *decoder, const struct record *record)
{
	const struct wakeup_record *wakeup = (const void *)record;
	const struct waking *waking = wakings_take(&decoder->wakings, (int32_t)wakeup->target_tid);
	struct row row = decoder_add(decoder, record, EVENT_SCHED_WAKEUP,
				     waking ? waking->waker.task : TASK_INFO_NONE);

	row_set(row, WAKEUP_TARGET_TID, wakeup->target_tid);
	row_set(row, WAKEUP_TARGET_CPU, record->detail);
	row_set(row, WAKEUP_TARGET_COMM,
		name_in_field(decoder->trace, wakeup->target_comm, COMM_BYTES));
	if (wakeup->first)
		row_set(row, WAKEUP_FIRST, true);
	if (waking)
		wakeup_set_cause(decoder->trace, row, waking, decoder->time);
}

static string_id peer_name(struct trace *trace, const struct inet_peer *peer)
{
	const struct in6_addr *as_v6 = (const void *)peer->address;
	char address[INET6_ADDRSTRLEN], text[INET6_ADDRSTRLEN + 10];
	bool is_mapped = peer->version == 6 && IN6_IS_ADDR_V4MAPPED(as_v6);
	bool is_v6 = peer->version == 6 && !is_mapped;

	inet_ntop(is_v6 ? AF_INET6 : AF_INET, peer->address + (is_mapped ? 12 : 0), address,
		  sizeof(address));
	snprintf(text, sizeof(text), is_v6 ? "[%s]:%u" : "%s:%u", address, ntohs(peer->port));
	return trace_name(trace, text);
}

void decode_sleeper(struct decoder *decoder, const struct record *record)
{
	const struct sleeper_record *sleeper = (const void *)record;
	const struct sleep_facts *facts = &sleeper->facts;
	const uint64_t *frames = (const uint64_t *)sleeper->frames;
	struct trace *trace = decoder->trace;
	struct row row = batch_add(decoder->batch, EVENT_WAIT_STATE, decoder->time, facts->cpu,
				   decoder_task_info(decoder, record));

	row_set(row, SLEEPER_STATE, state_name(decoder, record->detail));
	if (facts->on_cpu)
		row_set(row, SLEEPER_ON_CPU, true);
	if (facts->in_scope)
		row_set(row, SLEEPER_IN_SCOPE, true);
	set_blocking(decoder, row, SLEEPER_SYSCALL, &facts->blocking);
	row_set_name(row, SLEEPER_PATH,
		     paths_find(&decoder->paths, decoder->ring, facts->path_key));
	if (facts->peer.version)
		row_set(row, SLEEPER_PEER, peer_name(trace, &facts->peer));
	row_set_name(row, SLEEPER_INTERRUPT,
		     name_in_field(trace, facts->interrupt, sizeof(facts->interrupt)));
	if (facts->work_function)
		row_set(row, SLEEPER_WORK,
			symbols_name(decoder->symbols, facts->work_function, NULL));
	row_set_name(row, SLEEPER_STACK, decoder_stack(decoder, frames, facts->frame_count));
	row_set_name(row, SLEEPER_WAKER_STACK,
		     decoder_stack(decoder, frames + facts->frame_count, facts->waker_frame_count));
}

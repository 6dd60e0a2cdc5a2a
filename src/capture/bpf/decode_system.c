/* Scheduling, page faults, packets, signals and interrupts. Only wanted ones are captured. */
#include "capture/bpf/decoder.h"

#include "event/softirqs.h"

/* The kernel's bits of a task's state, and the letters that its own tracer shows for them. */
#define STATE_LETTERS "SDTtXZP"
#define STATE_IDLE 0x402 /* uninterruptible, but no load */
#define STATE_REPORTED 0x7f

static struct row add(struct decoder *decoder, const struct record *record, type_id type)
{
	return decoder_add(decoder, record, type, decoder_task_info(decoder, record));
}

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

void decode_switch(struct decoder *decoder, const struct record *record)
{
	const struct switch_record *change = (const void *)record;
	struct row row = add(decoder, record, EVENT_SCHED_SWITCH);
	char state = state_letter(record->detail);

	row_set(row, SWITCH_PREV_TID, change->prev_tid);
	row_set(row, SWITCH_PREV_STATE, names_add(&decoder->trace->names, &state, 1));
	row_set(row, SWITCH_NEXT_TID, change->next_tid);
	row_set(row, SWITCH_NEXT_COMM,
		name_in_field(decoder->trace, change->next_comm, COMM_BYTES));
}

void decode_wakeup(struct decoder *decoder, const struct record *record)
{
	const struct target_record *wakeup = (const void *)record;
	struct row row = add(decoder, record, EVENT_SCHED_WAKEUP);

	row_set(row, WAKEUP_TARGET_TID, wakeup->target_tid);
	row_set(row, WAKEUP_TARGET_CPU, record->detail);
	row_set(row, WAKEUP_TARGET_COMM,
		name_in_field(decoder->trace, wakeup->target_comm, COMM_BYTES));
}

void decode_fault(struct decoder *decoder, const struct record *record)
{
	struct row row = add(decoder, record, EVENT_PAGE_FAULT);

	row_set(row, FAULT_ADDRESS, ((const struct fault_record *)record)->address);
	row_set(row, FAULT_WRITE, record->detail);
}

void decode_packet(struct decoder *decoder, const struct record *record)
{
	const struct packet_record *packet = (const void *)record;
	bool received = label_kind(record->label) == RECORD_RECEIVE;
	struct row row = add(decoder, record, received ? EVENT_NET_RECEIVE : EVENT_NET_TRANSMIT);

	row_set_name(row, NET_INTERFACE,
		     name_in_field(decoder->trace, packet->interface, INTERFACE_BYTES));
	row_set(row, NET_BYTES, record->detail);
	row_set(row, NET_PROTOCOL, packet->protocol);
}

void decode_signal_send(struct decoder *decoder, const struct record *record)
{
	struct row row = add(decoder, record, EVENT_SIGNAL_SEND);

	row_set(row, SIGNAL_NUMBER, record->detail);
	row_set(row, SIGNAL_TARGET_TID, ((const struct target_record *)record)->target_tid);
}

void decode_signal_deliver(struct decoder *decoder, const struct record *record)
{
	struct row row = add(decoder, record, EVENT_SIGNAL_DELIVER);

	row_set(row, SIGNAL_NUMBER, record->detail);
	row_set(row, SIGNAL_TARGET_TID, label_tid(record->label));
}

void decode_irq(struct decoder *decoder, const struct record *record)
{
	bool entry = label_kind(record->label) == RECORD_IRQ_ENTRY,
	     soft = record->detail & SOFT_IRQ;
	struct row row = add(decoder, record, entry ? EVENT_IRQ_ENTRY : EVENT_IRQ_RETURN);
	uint32_t number = record->detail & ~SOFT_IRQ;

	row_set(row, IRQ_NUMBER, number);
	row_set(row, IRQ_SOFT, soft);
	if (!soft)
		row_set_name(row, IRQ_NAME,
			     name_in_field(decoder->trace,
					   ((const struct irq_record *)record)->name,
					   IRQ_NAME_BYTES));
	else if (softirq_name(number))
		row_set(row, IRQ_NAME, trace_name(decoder->trace, softirq_name(number)));
}

/* Scheduling, and the events that describe themselves. Only wanted ones are captured. */
#include "capture/bpf/decoder.h"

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

void decode_event(struct decoder *decoder, const struct record *record)
{
	const __u64 *values = ((const struct event_record *)record)->values;
	type_id type = record->detail & (BIT(EVENT_TYPE_BITS) - 1);
	const struct field *fields = trace_type(decoder->trace, type)->fields;
	struct row row = add(decoder, record, type);

	EACH_BIT(field, record->detail >> EVENT_TYPE_BITS) {
		if (!kind_is_name(fields[field].kind) && !kind_is_blob(fields[field].kind)) {
			row_set(row, field, values[field]);
			continue;
		}
		const char *text = (const char *)record + values[field];
		size_t length = strnlen(text, record_bytes_from(record, text));

		if (kind_is_name(fields[field].kind))
			row_set_name(row, field, names_add(&decoder->trace->names, text, length));
		else if (length)
			row_set(row, field, batch_add_blob(decoder->batch, text, length));
	}
}

/* The events that describe themselves. Only wanted ones are captured. */
#include "capture/bpf/decoder.h"

void decode_event(struct decoder *decoder, const struct record *record)
{
	const __u64 *values = ((const struct event_record *)record)->values;
	type_id type = record->detail & (BIT(EVENT_TYPE_BITS) - 1);
	const struct field *fields = trace_type(decoder->trace, type)->fields;
	struct row row = decoder_add(decoder, record, type, decoder_task_info(decoder, record));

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

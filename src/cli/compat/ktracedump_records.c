/* Copies func.entry events out of their batches. */
#include "cli/compat/ktracedump_records.h"

/* What the next record of a CPU needs to know of the last. */
struct cpu_tail {
	uint32_t count;
	int64_t time;
};

static void copy_values(struct call_records *records, const struct batch *batch, struct row row)
{
	EACH_BIT(field, row_present(row)) {
		uint64_t value = row_value(row, field);

		if (field == FUNC_ARGS_TEXT) {
			struct text text = batch_text(batch, FIELD_TEXT, value);

			value = records->texts.size;
			buffer_add(&records->texts, text.data, text.length);
			buffer_add_char(&records->texts, '\0');
		}
		*VECTOR_ADD(records->values) = value;
	}
}

static void add_call(struct call_records *records, const struct batch *batch, uint32_t event,
		     struct cpu_tail *tail)
{
	struct row row = batch_row(batch, event);
	struct call_record record = {
		.time = batch->time[event],
		.elapsed_ns = tail->count ? wrapping_sub(batch->time[event], tail->time) : 0,
		.present = row_present(row),
		.values_at = records->values.count,
		.sequence = records->all.count,
		.on_cpu = tail->count++,
		.task_info = batch->task_info[event],
		.cpu = batch->cpu[event],
	};

	tail->time = record.time;
	*VECTOR_ADD(records->all) = record;
	copy_values(records, batch, row);
}

int call_records_read(struct call_records *records, struct source *source, struct error *err)
{
	AUTO(batch_destroy) struct batch *batch = batch_create(source->trace);
	VECTOR(struct cpu_tail) tails = { 0 };
	int more;

	records->trace = source->trace;
	trace_want(source->trace, EVENT_FUNC_ENTRY, ALL_FIELDS);
	while ((more = source_next(source, batch, err)) > 0)
		for (uint32_t i = 0; i < batch->count; i++)
			if (batch->type[i] == EVENT_FUNC_ENTRY)
				add_call(records, batch, i, VECTOR_AT(tails, batch->cpu[i]));
	VECTOR_FREE(tails);
	return more;
}

void call_records_free(struct call_records *records)
{
	VECTOR_FREE(records->all);
	VECTOR_FREE(records->values);
	buffer_free(&records->texts);
}

const char *call_arguments(const struct call_records *records, const struct call_record *record)
{
	uint64_t at;

	return call_value(records, record, FUNC_ARGS_TEXT, &at) ? records->texts.data + at : "";
}

/* One reading of a dataset's files, with a trace and a subscription of its own. */
#pragma once

#include "dataset/dataset.h"
#include "event/keys.h"

struct pass {
	struct dataset *dataset;
	struct trace *trace;
	struct source *source;
	struct selection selection;
	struct window window; /* that the selection is narrowed to */
	struct pipeline *pipeline;
	VECTOR(string_id) type_names; /* by type, once needed */
	struct map device_names;
};

/*
 * Types and fields have the same numbers as in the dataset's trace. The pass may skip what is not
 * from `first` to `last`, on the trace's clock.
 */
struct pass *pass_open(struct dataset *dataset, int64_t first, int64_t last, struct error *err);
void pass_close(struct pass *pass);
DEFINE_AUTO(pass_close, struct pass)

/* Asks for every event, without its fields. For more, ask the pipeline. */
void pass_want_events(struct pass *pass);
/* Like pipeline_next. */
int pass_next(struct pass *pass, struct batch **batch, struct error *err);

string_id pass_type_name(struct pass *pass, type_id type);
/* "MAJOR,MINOR". */
string_id pass_device_name(struct pass *pass, uint64_t device);
/* A FIELD_LIST as a JSON array. */
string_id pass_list_text(struct pass *pass, struct text list);

/* Unlike cell_name, never null, and with the name's id for its number. */
static inline struct cell name_cell(const struct trace *trace, uint64_t id)
{
	const struct string *name = trace_string(trace, id);

	return (struct cell){ true, id, { name->text, name->length } };
}

/* Text lives as long as the pass, except that of a blob, which lives as long as the batch. */
static inline struct cell pass_key(struct pass *pass, const struct batch *batch, uint32_t event,
				   enum common_key key)
{
	uint64_t value;

	if (!common_key_get(batch, event, key, &value))
		return (struct cell){ 0 };
	if (key < KEY_COMM)
		return cell_number(value);
	if (key == KEY_EVENT)
		value = pass_type_name(pass, (type_id)value);
	return name_cell(pass->trace, value);
}

static inline struct cell pass_field(struct pass *pass, const struct batch *batch, struct row row,
				     unsigned field, enum field_kind kind)
{
	if (!row_has(row, field))
		return (struct cell){ 0 };
	uint64_t value = row_value(row, field);

	if (kind == FIELD_DEVICE)
		return name_cell(pass->trace, pass_device_name(pass, value));
	if (kind_is_name(kind))
		return name_cell(pass->trace, value);
	if (kind == FIELD_LIST)
		return name_cell(pass->trace, pass_list_text(pass, batch_text(batch, kind, value)));
	if (kind_is_blob(kind))
		return (struct cell){ true, 0, batch_text(batch, kind, value) };
	return cell_number(value);
}

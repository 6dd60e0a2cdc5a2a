/* Fills the tables of all events and results in one pass. */
#include "dataset/load.h"

#include "dataset/scan.h"

/* The writer has the dataset's tables in their order, in which a type's place is its id. */
struct load {
	struct dataset *dataset;
	struct table_writer *writer;
	struct written_table *events;
	struct load_progress progress;
};

int load_create_tables(struct dataset *dataset, struct table_writer *writer, struct error *err)
{
	for (size_t i = 0; i < dataset->tables.count; i++)
		if (!table_writer_create(writer, &dataset->tables.items[i].schema, err))
			return -1;
	return 0;
}

static int load_event(struct load *load, struct pass *pass, const struct batch *batch,
		      uint32_t event, struct error *err)
{
	const struct event_type *type = trace_type(load->dataset->trace, batch->type[event]);
	struct cell cells[TABLE_COLUMNS_MAX];
	struct row row = batch_row(batch, event);

	for (int key = 0; key < ALL_KEYS; key++)
		cells[key] = pass_key(pass, batch, event, (enum common_key)key);
	if (!type->origin && table_writer_add(load->writer, load->events, cells, err) < 0)
		return -1;
	memmove(&cells[COMMON_KEYS + type->field_count], &cells[COMMON_KEYS],
		(ALL_KEYS - COMMON_KEYS) * sizeof(*cells));
	for (unsigned i = 0; i < type->field_count; i++)
		cells[COMMON_KEYS + i] = pass_field(pass, batch, row, i, type->fields[i].kind);
	return table_writer_add(load->writer, load->writer->tables.items[type->id], cells, err);
}

static int load_events(struct load *load, load_reporter *report, struct error *err)
{
	AUTO(pass_close) struct pass *pass = pass_open(load->dataset, TIME_MIN, TIME_MAX, err);
	const struct trace *trace = load->dataset->trace;
	struct batch *batch;
	int more;

	if (!pass)
		return -1;
	for (size_t id = 0; id < trace->types.count; id++)
		pipeline_want(pass->pipeline, (type_id)id, type_all_fields(trace->types.items[id]));
	while ((more = pass_next(pass, &batch, err)) > 0) {
		for (uint32_t i = 0; i < batch->count; i++)
			if (load_event(load, pass, batch, i, err) < 0)
				return -1;
		load->progress.events += batch->first_result;
		load->progress.rows += batch->first_result + batch->count;
		report(&load->progress);
	}
	return more;
}

static int load_catalog(struct load *load, size_t number, struct error *err)
{
	enum table_content content = load->dataset->tables.items[number].content;
	struct cell cells[CATALOG_COLUMNS_MAX];

	for (size_t row = 0; catalog_row(load->dataset, content, row, cells); row++)
		if (table_writer_add(load->writer, load->writer->tables.items[number], cells, err) <
		    0)
			return -1;
	return 0;
}

static int load_all(struct dataset *dataset, struct table_writer *writer, load_reporter *report,
		    struct error *err)
{
	struct load load = { dataset, writer, .progress.all_events = dataset->events };
	size_t types = dataset->trace->types.count;

	if (catalog_take(dataset, err) < 0 || load_create_tables(dataset, writer, err) < 0)
		return -1;
	load.events = writer->tables.items[types];
	if (load_events(&load, report, err) < 0)
		return -1;
	for (size_t number = types + 1; number < dataset->tables.count; number++)
		if (load_catalog(&load, number, err) < 0)
			return -1;
	return table_writer_finish(writer, err);
}

int load_dataset(struct dataset *dataset, struct table_writer *writer, load_reporter *report,
		 struct error *err)
{
	int result = load_all(dataset, writer, report, err);

	table_writer_halt(writer);
	return result;
}

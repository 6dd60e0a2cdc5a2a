/* The LKET reader: as a source of events, and behind both of lket-b2a's outputs. */
#include "export/lket/database.h"
#include "export/lket/records.h"
#include "export/lket/text.h"
#include "import/lket/source.h"
#include "render/event_lines.h"
#include "stages/pipeline.h"
#include "support/open_bytes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int sink_create(struct table_writer *writer, struct written_table *table, struct error *err)
{
	return 0;
}

/* Copies every text, for the sanitizer to check. */
static int sink_add(struct table_writer *writer, struct written_table *table,
		    const struct cell *cells, struct error *err)
{
	for (size_t i = 0; i < table->schema->columns.count; i++)
		if (cells[i].present && table->schema->columns.items[i].type != DB_INTEGER)
			buffer_add(&table->held, cells[i].text.data, cells[i].text.length);
	table->held.size = 0;
	return 0;
}

static void sink_close(struct table_writer *writer)
{
}

static void convert(struct source *source, bool later)
{
	static const struct table_writer_ops ops = { sink_create, sink_add, .close = sink_close };
	struct table_writer sink = { &ops };
	struct error err;
	AUTO(lket_records_close) struct lket_records *records = lket_records_open(source, &err);
	AUTO_VALUE(app_names_free) struct app_names names = { lket_records_header(records) };
	AUTO(lket_database_destroy)
	struct lket_database *database = lket_database_create(&sink, names.header, &err);
	AUTO_VALUE(buffer_free) struct buffer out = { 0 };
	const struct lket_record *record;
	int32_t pid;

	lket_text_header(&out, names.header);
	for (; lket_records_next(records, &record, &err) > 0; out.size = 0) {
		app_names_update(&names, record, &pid);
		lket_text_line(&out, &(struct lket_text_style){ later, true, true, true }, &names,
			       record);
		if (lket_database_add(database, record, &err) < 0)
			break;
	}
	table_writer_close(&sink);
}

static void report(struct source *source)
{
	struct error err;
	AUTO(pipeline_destroy) struct pipeline *pipeline = pipeline_create(source, NULL, &err);
	AUTO(event_lines_destroy)
	struct event_lines *lines =
		event_lines_create(&(struct style){ source->trace, FORMAT_JSON });
	AUTO_VALUE(buffer_free) struct buffer out = { 0 };
	struct batch *batch;

	pipeline_want_matching(pipeline, NULL);
	pipeline_want(pipeline, RESULT_SYSCALLS, ALL_FIELDS);
	for (; pipeline_next(pipeline, &batch, &err) > 0; out.size = 0)
		event_lines_add(lines, &out, batch, 0, batch->count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (int way = 0; way < 3; way++) {
		AUTO(trace_destroy) struct trace *trace = trace_create();
		AUTO(source_close)
		struct source *source = open_bytes(trace, data, size, way == 1);

		if (!source || !lket_reader_of(source))
			break;
		if (way < 2)
			report(source);
		else
			convert(source, size % 2);
	}
	return 0;
}

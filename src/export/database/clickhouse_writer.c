/*
 * The table writer for ClickHouse, in RowBinary.
 *
 * There are no transactions, and rows cannot be deleted through a Distributed table. So each row
 * carries its number within its trace and table, and a load sends only the numbers that are
 * missing. That makes a second load empty, and lets one finish what another left.
 */
#include "export/database/clickhouse_writer.h"

#include <inttypes.h>

#include "export/database/clickhouse_tables.h"

#define SEND_BYTES (16 << 20)
#define PAGE_ROWS BIT(23) /* how many numbers one question to the server covers */

struct clickhouse_writer {
	struct table_writer writer;
	struct clickhouse_tables tables;
	const char *host, *trace_id;
	struct buffer row_start; /* the two, encoded */
	struct buffer answer;
	bool sent;
};

struct fleet_table {
	struct db_table schema;
	size_t first_own; /* of the given columns: trace_info's host and trace_id are ours */
	bool may_have_rows;
	VECTOR(uint64_t) stored; /* a bit for each row of the current page */
};

static struct clickhouse_writer *clickhouse_of(struct table_writer *writer)
{
	return CONTAINER_OF(writer, struct clickhouse_writer, writer);
}

static int writer_create(struct table_writer *writer, struct written_table *table,
			 struct error *err)
{
	struct clickhouse_tables *tables = &clickhouse_of(writer)->tables;
	struct fleet_table *fleet = table->own = NEW(struct fleet_table);
	const struct db_table *given = table->schema;

	fleet->schema.name = memory_copy_string(given->name);
	fleet->first_own = db_table_column(given, "host") == 0 ? 2 : 0;
	fleet->may_have_rows = clickhouse_tables_may_have_rows(tables, given->name);
	db_table_add(&fleet->schema, "host", DB_TEXT, true);
	db_table_add(&fleet->schema, "trace_id", DB_TEXT, true);
	db_table_add(&fleet->schema, "trace_row", DB_INTEGER, true);
	for (size_t i = fleet->first_own; i < given->columns.count; i++) {
		const struct db_column *column = &given->columns.items[i];

		db_table_add(&fleet->schema, column->name, column->type, column->required);
	}
	return clickhouse_tables_provide(tables, &fleet->schema, err);
}

static int ask_for_stored(struct clickhouse_writer *clickhouse, struct written_table *table,
			  struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer sql = { 0 };
	struct fleet_table *fleet = table->own;

	buffer_printf(&sql,
		      "SELECT toUInt64(intDiv(trace_row - %" PRIu64 ", 64)) AS word, "
		      "groupBitOr(bitShiftLeft(toUInt64(1), toUInt64(trace_row %% 64))) FROM ",
		      table->rows);
	clickhouse_tables_name(&clickhouse->tables, &sql, fleet->schema.name);
	buffer_add_string(&sql, " WHERE host = ");
	clickhouse_quote(&sql, clickhouse->host, '\'');
	buffer_add_string(&sql, " AND trace_id = ");
	clickhouse_quote(&sql, clickhouse->trace_id, '\'');
	buffer_printf(&sql,
		      " AND trace_row >= %" PRIu64 " AND trace_row < %" PRIu64
		      " GROUP BY word FORMAT RowBinary",
		      table->rows, table->rows + PAGE_ROWS);
	if (clickhouse_connection_run(clickhouse->tables.connection, buffer_string(&sql), NULL,
				      &clickhouse->answer, err) < 0)
		return -1;
	VECTOR_FREE(fleet->stored);
	for (struct cursor in = buffer_cursor(&clickhouse->answer); cursor_left(&in);) {
		uint64_t word, bits;

		if (!cursor_u64(&in, &word) || !cursor_u64(&in, &bits) || word >= PAGE_ROWS / 64)
			return error_set(err, "the server does not answer as ClickHouse does");
		*VECTOR_AT(fleet->stored, word) = bits;
	}
	return 0;
}

static int load_failed(const struct written_table *table, struct error *err)
{
	error_wrap(err, "cannot load %s", table->schema->name);
	return error_append(err, " (the trace is not in trace_info; the same command finishes it)");
}

static int writer_add(struct table_writer *writer, struct written_table *table,
		      const struct cell *cells, struct error *err)
{
	struct clickhouse_writer *clickhouse = clickhouse_of(writer);
	struct fleet_table *fleet = table->own;
	uint64_t place = table->rows % PAGE_ROWS;
	struct buffer *out = &table->held;

	if (!place && fleet->may_have_rows && ask_for_stored(clickhouse, table, err) < 0)
		return load_failed(table, err);
	if (place / 64 < fleet->stored.count && fleet->stored.items[place / 64] & BIT(place % 64))
		return 0;
	buffer_add(out, clickhouse->row_start.data, clickhouse->row_start.size);
	buffer_add_uint(out, table->rows, 8);
	for (size_t i = fleet->first_own; i < table->schema->columns.count; i++) {
		const struct db_column *column = &table->schema->columns.items[i];

		if (!column->required)
			buffer_add_char(out, !cells[i].present);
		if (!cells[i].present && !column->required)
			continue;
		if (column->type == DB_INTEGER)
			buffer_add_uint(out, cells[i].number, 8);
		else
			buffer_add_sized(out, cells[i].text.data, cells[i].text.length);
	}
	return 0;
}

static int writer_send(struct table_writer *writer, struct written_table *table, struct error *err)
{
	struct clickhouse_writer *clickhouse = clickhouse_of(writer);
	const struct db_table *schema = &((struct fleet_table *)table->own)->schema;
	AUTO_VALUE(buffer_free) struct buffer sql = { 0 };

	buffer_add_string(&sql, "INSERT INTO ");
	clickhouse_tables_name(&clickhouse->tables, &sql, schema->name);
	for (size_t i = 0; i < schema->columns.count; i++) {
		buffer_add_string(&sql, i ? ", " : " (");
		clickhouse_quote(&sql, schema->columns.items[i].name, '`');
	}
	buffer_add_string(&sql, ") FORMAT RowBinary");
	clickhouse->sent = true;
	if (clickhouse_connection_run(clickhouse->tables.connection, buffer_string(&sql),
				      &table->held, &clickhouse->answer, err) < 0)
		return load_failed(table, err);
	return 0;
}

static void writer_forget(struct written_table *table)
{
	struct fleet_table *fleet = table->own;

	db_table_free(&fleet->schema);
	VECTOR_FREE(fleet->stored);
	free(fleet);
}

static void writer_close(struct table_writer *writer)
{
	struct clickhouse_writer *clickhouse = clickhouse_of(writer);

	if (clickhouse->tables.connection)
		clickhouse_connection_close(clickhouse->tables.connection);
	clickhouse_tables_free(&clickhouse->tables);
	buffer_free(&clickhouse->row_start);
	buffer_free(&clickhouse->answer);
	free(clickhouse);
}

static const struct table_writer_ops clickhouse_ops = {
	.create = writer_create,
	.add = writer_add,
	.send = writer_send,
	.send_bytes = SEND_BYTES,
	.forget = writer_forget,
	.close = writer_close,
};

struct table_writer *clickhouse_writer_open(const struct clickhouse_target *target,
					    struct error *err)
{
	struct clickhouse_writer *clickhouse = NEW(struct clickhouse_writer);
	AUTO(table_writer_close) struct table_writer *writer = &clickhouse->writer;

	writer->ops = &clickhouse_ops;
	clickhouse->tables = (struct clickhouse_tables){
		clickhouse_connection_open(&target->address, err),
		target->database,
		target->cluster,
		target->shard_database,
	};
	if (!clickhouse->tables.connection ||
	    clickhouse_tables_survey(&clickhouse->tables, err) < 0)
		return NULL;
	return TAKE(writer);
}

void clickhouse_writer_begin(struct table_writer *writer, const char *host, const char *trace_id)
{
	struct clickhouse_writer *clickhouse = clickhouse_of(writer);

	clickhouse->host = host;
	clickhouse->trace_id = trace_id;
	buffer_add_sized(&clickhouse->row_start, host, strlen(host));
	buffer_add_sized(&clickhouse->row_start, trace_id, strlen(trace_id));
}

bool clickhouse_writer_had_all(struct table_writer *writer)
{
	return !clickhouse_of(writer)->sent;
}

/*
 * The table writer for ClickHouse, in RowBinary.
 *
 * There are no transactions, and rows cannot be deleted through a Distributed table. So each row
 * carries its number within its trace and table, and a load sends only the numbers that are
 * missing. That makes a second load empty, and lets one finish what another left. Loads of
 * one trace take turns: see clickhouse_claim.h.
 */
#include <inttypes.h>

#include "base/units.h"
#include "dataset/catalog.h"
#include "export/database/clickhouse_claim.h"
#include "export/format.h"

#define HTTP_PORT 8123
#define SEND_BYTES (12 << 20)
#define ROWS_PER_RENEWAL 4096
#define CONSULT_AFTER_NS (5 * NS_PER_S)
#define PAGE_ROWS BIT(23) /* how many numbers one question to the server covers */

struct clickhouse_writer {
	struct table_writer writer;
	struct clickhouse_tables tables;
	struct clickhouse_claim claim;
	struct buffer row_start; /* the host and the trace id, encoded */
	struct buffer answer;
	int64_t consulted_at;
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
	clickhouse_where_trace(&sql, clickhouse->claim.host, clickhouse->claim.trace_id);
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

/* What is due before a table's next row. A load that sends nothing must still renew its claim. */
static int consult_server(struct clickhouse_writer *clickhouse, struct written_table *table,
			  struct error *err)
{
	struct fleet_table *fleet = table->own;
	bool begins_page = table->rows % PAGE_ROWS == 0;

	if (!begins_page && monotonic_ns() - clickhouse->consulted_at < CONSULT_AFTER_NS)
		return 0;
	clickhouse->consulted_at = monotonic_ns();
	if (table_writer_await(&clickhouse->writer, err) < 0)
		return -1;
	if (clickhouse_claim_renew(&clickhouse->claim, err) < 0)
		return load_failed(table, err);
	if (!table->rows &&
	    clickhouse_tables_check_shards(&clickhouse->tables, &fleet->schema, err) < 0)
		return -1;
	if (begins_page && fleet->may_have_rows && ask_for_stored(clickhouse, table, err) < 0)
		return load_failed(table, err);
	return 0;
}

static int writer_add(struct table_writer *writer, struct written_table *table,
		      const struct cell *cells, struct error *err)
{
	struct clickhouse_writer *clickhouse = clickhouse_of(writer);
	struct fleet_table *fleet = table->own;
	uint64_t place = table->rows % PAGE_ROWS;
	struct buffer *out = &table->held;

	if (place % ROWS_PER_RENEWAL == 0 && consult_server(clickhouse, table, err) < 0)
		return -1;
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

static int writer_send(struct table_writer *writer, const struct insert *insert, struct error *err)
{
	const struct written_table *table = insert->table;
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
	if (clickhouse_claim_renew(&clickhouse->claim, err) < 0 ||
	    clickhouse_connection_run(clickhouse->tables.connection, buffer_string(&sql),
				      &insert->rows, &clickhouse->answer, err) < 0)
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

static char *server_url(const struct export_options *options)
{
	const char *host = options->address.host, *inherited = getenv("CLICKHOUSE_URL");
	unsigned port = (unsigned)options->address.port;

	if (options->url)
		return memory_copy_string(options->url);
	if (inherited && *inherited && !host && !port)
		return memory_copy_string(inherited);
	if (!host)
		host = "localhost";
	return memory_format(strchr(host, ':') ? "http://[%s]:%u/" : "http://%s:%u/", host,
			     port ? port : HTTP_PORT);
}

static int connect_to(struct clickhouse_tables *tables, const struct export_options *options,
		      struct error *err)
{
	AUTO(free) char *url = server_url(options);
	const char *user =
		options->address.user ? options->address.user : getenv("CLICKHOUSE_USER");

	if (options->address.socket || options->address.defaults_file)
		return error_usage(err, "--socket and --defaults-file are for MySQL");
	if (options->url && (options->address.host || options->address.port))
		return error_usage(err, "give either --url, or --host and --port");
	if (!options->cluster != !options->shard_database)
		return error_usage(err, "--cluster and --shard-database go together");
	tables->database = options->database ? options->database : "ktrail";
	tables->cluster = options->cluster;
	tables->shard_database = options->shard_database;
	tables->connection = clickhouse_connection_open(
		&(struct clickhouse_address){ url, user, getenv("CLICKHOUSE_PASSWORD") }, err);
	if (!tables->connection || clickhouse_connection_settle(tables->connection, err) < 0)
		return -1;
	return clickhouse_tables_survey(tables, err);
}

static int load(struct clickhouse_writer *clickhouse, struct dataset *dataset,
		struct export_job *job, struct error *err)
{
	const char *host =
		job->options->trace_host ? job->options->trace_host : job->trace->info.host;

	if (!host) {
		job->tell("warning: the trace does not name its host, so that is 'unknown' (use "
			  "--trace-host NAME)");
		host = "unknown";
	}
	if (catalog_take(dataset, err) < 0)
		return -1;
	const char *trace_id = catalog_trace_id(dataset->catalog);

	clickhouse->claim = (struct clickhouse_claim){ &clickhouse->tables, host, trace_id,
						       dataset->stop, job->tell };
	/* The load that was waited for may have made tables. */
	if (clickhouse_claim_take(&clickhouse->claim, err) < 0 ||
	    clickhouse_tables_survey(&clickhouse->tables, err) < 0)
		return -1;
	buffer_add_sized(&clickhouse->row_start, host, strlen(host));
	buffer_add_sized(&clickhouse->row_start, trace_id, TRACE_ID_LENGTH);
	if (load_dataset(dataset, &clickhouse->writer, job->show_progress, err) < 0)
		return -1;
	if (!clickhouse->sent)
		job->tell("the trace %s was already loaded; nothing was added", trace_id);
	return 0;
}

static int run(struct export_job *job, struct error *err)
{
	struct clickhouse_writer *clickhouse = NEW(struct clickhouse_writer);
	AUTO(table_writer_close) struct table_writer *writer = &clickhouse->writer;

	writer->ops = &clickhouse_ops;
	if (connect_to(&clickhouse->tables, job->options, err) < 0)
		return -1;
	AUTO(dataset_close) struct dataset *dataset = job->open_dataset(job, err);

	if (!dataset)
		return -1;
	if (!job->options->tables_only) {
		int result = load(clickhouse, dataset, job, err);

		clickhouse_claim_release(&clickhouse->claim);
		return result;
	}
	if (clickhouse_claims_provide(&clickhouse->tables, err) < 0)
		return -1;
	return load_create_tables(dataset, writer, err);
}

static const struct export_format clickhouse_format = {
	.name = "clickhouse",
	.about = "the tables of ktrail sql, shared by the traces of many hosts",
	.output = EXPORT_DATABASE_SERVER,
	.run = run,
};
REGISTER(export_formats, clickhouse_format);

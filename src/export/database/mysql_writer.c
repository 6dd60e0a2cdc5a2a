/*
 * The table writer for MySQL. Tables are filled under the names incomplete_N, and one RENAME gives
 * them all their own, so that a load that is cut off cannot be taken for a whole one.
 */
#include "export/database/mysql_writer.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/digits.h"
#include "export/format.h"

/* Well under the smallest max_allowed_packet that a server comes with. */
#define SEND_BYTES (2 << 20)
/* A loop over small traces converts several in one second. */
#define DATED_NAME_TRIES 3

/* Paths and names are bytes to the kernel, and a text column would refuse or change some. */
static const char *const types[] = { "BIGINT", "MEDIUMBLOB", "MEDIUMBLOB" };

struct mysql_writer {
	struct table_writer writer;
	struct mysql_connection *connection;
	char *name;
	struct buffer quoted_name;
	bool unfinished;
};

struct working_name {
	char text[40];
};

static struct mysql_writer *mysql_of(struct table_writer *writer)
{
	return CONTAINER_OF(writer, struct mysql_writer, writer);
}

static struct working_name working_name(const struct written_table *table)
{
	struct working_name name;

	snprintf(name.text, sizeof(name.text), "incomplete_%zu", table->number);
	return name;
}

/* Takes the database back while there is an error to tell how that went. */
static int give_up(struct mysql_writer *mysql, const char *what, struct error *err)
{
	struct error ignored;

	error_wrap(err, "cannot load %s into the MySQL database %s", what, mysql->name);
	mysql->unfinished = false;
	if (mysql_connection_run(mysql->connection, &ignored, "DROP DATABASE %s",
				 mysql->quoted_name.data) < 0)
		error_append(err, " (it is incomplete: drop it)");
	return -1;
}

/*
 * Some servers refuse a table without a primary key. This one is invisible, so the table has the
 * columns that it has everywhere. Each comment is code only to a server that knows such columns.
 */
static void add_primary_key(struct buffer *definition, const struct db_table *schema)
{
	static const char *const since[] = { "M!100303", "!80023" };
	AUTO_VALUE(buffer_free) struct buffer name = { 0 };

	buffer_add_string(&name, "trace_row");
	while (db_table_column(schema, buffer_string(&name)) >= 0)
		buffer_add_char(&name, '_');
	definition->size -= strlen(")");
	for (size_t i = 0; i < ARRAY_COUNT(since); i++)
		buffer_printf(definition,
			      " /*%s , %s BIGINT NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY */",
			      since[i], name.data);
	buffer_add_char(definition, ')');
}

static int writer_create(struct table_writer *writer, struct written_table *table,
			 struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer definition = { 0 };
	struct mysql_writer *mysql = mysql_of(writer);

	db_describe(&definition, working_name(table).text, table->schema, '`', types);
	add_primary_key(&definition, table->schema);
	if (mysql_connection_run(mysql->connection, err, "CREATE TABLE %s",
				 buffer_string(&definition)) < 0)
		return give_up(mysql, table->schema->name, err);
	return 0;
}

static char *put_string(char *at, struct text text)
{
	*at++ = '\'';
	for (size_t i = 0; i < text.length; i++) {
		char byte = text.data[i];

		if (byte == '\'' || byte == '\\' || !byte)
			*at++ = '\\';
		*at++ = byte ? byte : '0';
	}
	*at++ = '\'';
	return at;
}

static int writer_add(struct table_writer *writer, struct written_table *table,
		      const struct cell *cells, struct error *err)
{
	const struct db_table *schema = table->schema;

	buffer_add_string(&table->held, table->held_rows ? ",(" : "(");
	for (size_t i = 0; i < schema->columns.count; i++) {
		char *at = buffer_reserve(&table->held, 2 * cells[i].text.length + DIGITS_ROOM + 4);

		if (!cells[i].present)
			at = PUT_LITERAL(at, "NULL");
		else if (schema->columns.items[i].type == DB_INTEGER)
			at = put_int(at, (int64_t)cells[i].number);
		else
			at = put_string(at, cells[i].text);
		*at++ = i + 1 < schema->columns.count ? ',' : ')';
		buffer_commit(&table->held, at);
	}
	return 0;
}

static int writer_send(struct table_writer *writer, const struct insert *insert, struct error *err)
{
	const struct written_table *table = insert->table;
	struct mysql_writer *mysql = mysql_of(writer);

	if (mysql_connection_store(mysql->connection, working_name(table).text, &insert->rows,
				   insert->count, err) < 0)
		return give_up(mysql, table->schema->name, err);
	return 0;
}

static int writer_finish(struct table_writer *writer, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer renames = { 0 };
	struct mysql_writer *mysql = mysql_of(writer);

	for (size_t i = 0; i < writer->tables.count; i++) {
		const struct written_table *table = writer->tables.items[i];

		buffer_printf(&renames, "%s%s TO ", i ? ", " : "", working_name(table).text);
		db_quote(&renames, table->schema->name, '`');
	}
	if (mysql_connection_run(mysql->connection, err, "RENAME TABLE %s",
				 buffer_string(&renames)) < 0)
		return give_up(mysql, "the tables", err);
	mysql->unfinished = false;
	return 0;
}

static void writer_close(struct table_writer *writer)
{
	struct mysql_writer *mysql = mysql_of(writer);
	struct error ignored = { 0 };

	if (mysql->unfinished)
		give_up(mysql, "the trace", &ignored);
	if (mysql->connection)
		mysql_connection_close(mysql->connection);
	buffer_free(&mysql->quoted_name);
	free(mysql->name);
	free(mysql);
}

static const struct table_writer_ops mysql_ops = {
	.create = writer_create,
	.add = writer_add,
	.send = writer_send,
	.send_bytes = SEND_BYTES,
	.finish = writer_finish,
	.close = writer_close,
};

/* Creates the database. If it is there already, the error's code is EEXIST. */
static struct table_writer *mysql_writer_open(const struct mysql_address *address,
					      const char *database, struct error *err)
{
	struct mysql_writer *mysql = NEW(struct mysql_writer);
	AUTO(table_writer_close) struct table_writer *writer = &mysql->writer;

	writer->ops = &mysql_ops;
	mysql->name = memory_copy_string(database);
	db_quote(&mysql->quoted_name, database, '`');
	const char *quoted = buffer_string(&mysql->quoted_name);

	mysql->connection = mysql_connection_open(address, err);
	if (!mysql->connection)
		return NULL;
	if (mysql_connection_run(mysql->connection, err, "CREATE DATABASE %s", quoted) < 0) {
		if (err->code != EEXIST) {
			error_wrap(err, "cannot create the MySQL database %s", database);
			return NULL;
		}
		error_set(err, "the MySQL database %s already exists, and is left as it is",
			  database);
		err->code = EEXIST;
		return NULL;
	}
	mysql->unfinished = true;
	if (mysql_connection_run(mysql->connection, err, "USE %s", quoted) < 0)
		return NULL;
	return TAKE(writer);
}

struct table_writer *mysql_writer_open_dated(const struct mysql_address *address,
					     const char *prefix, struct buffer *name,
					     struct error *err)
{
	for (int tries = 1;; tries++) {
		time_t now = time(NULL);
		struct tm parts;
		char date[32];

		strftime(date, sizeof(date), "%Y%m%d%H%M%S", localtime_r(&now, &parts));
		name->size = 0;
		buffer_printf(name, "%s%s", prefix, date);
		struct table_writer *writer = mysql_writer_open(address, buffer_string(name), err);

		if (writer || err->code != EEXIST || tries == DATED_NAME_TRIES)
			return writer;
		sleep(1);
	}
}

static int run(struct export_job *job, struct error *err)
{
	const struct export_options *options = job->options;
	AUTO_VALUE(buffer_free) struct buffer dated_name = { 0 };
	AUTO(table_writer_close) struct table_writer *writer = NULL;

	if (options->url || options->trace_host || options->cluster || options->shard_database ||
	    options->tables_only)
		return error_usage(err, "--url, --trace-host, --cluster, --shard-database and "
					"--tables-only are for ClickHouse");
	if (options->database)
		writer = mysql_writer_open(&options->address, options->database, err);
	else
		writer = mysql_writer_open_dated(&options->address, "ktrail_", &dated_name, err);
	AUTO(dataset_close) struct dataset *dataset = writer ? job->open_dataset(job, err) : NULL;

	if (!dataset || load_dataset(dataset, writer, job->show_progress, err) < 0)
		return -1;
	if (!options->database)
		job->tell("the database is %s", dated_name.data);
	return 0;
}

static const struct export_format mysql_format = {
	.name = "mysql",
	.about = "the tables of ktrail sql, in a new MySQL or MariaDB database",
	.output = EXPORT_DATABASE_SERVER,
	.run = run,
};
REGISTER(export_formats, mysql_format);

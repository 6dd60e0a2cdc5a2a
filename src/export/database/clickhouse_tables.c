/*
 * RowBinary has no names or types in it, so a column of another type would be filled with nonsense
 * rather than refused. Every existing table is therefore compared first.
 */
#include "export/database/clickhouse_tables.h"

#include <unistd.h>
#include <xxhash.h>

/* Another load may be making the same table, or adding the same column. */
#define RACE_TRIES 20
#define RACE_PAUSE_US 100000

static uint64_t hash_of(const char *text)
{
	return XXH3_64bits(text, strlen(text));
}

static bool cursor_hash(struct cursor *in, uint64_t *hash)
{
	struct cursor text;

	if (!cursor_sized(in, &text))
		return false;
	*hash = XXH3_64bits(text.at, cursor_left(&text));
	return true;
}

/* `select` gives three strings a row: the two keys and the value. */
static int fill_map(struct clickhouse_tables *tables, struct map *map, const char *select,
		    struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer sql = { 0 }, answer = { 0 };

	buffer_printf(&sql, "%s WHERE database = ", select);
	clickhouse_quote(&sql, tables->database, '\'');
	buffer_add_string(&sql, " FORMAT RowBinary");
	if (clickhouse_connection_run(tables->connection, buffer_string(&sql), NULL, &answer, err) <
	    0)
		return -1;
	for (struct cursor in = buffer_cursor(&answer); cursor_left(&in);) {
		uint64_t key, subkey, value;

		if (!cursor_hash(&in, &key) || !cursor_hash(&in, &subkey) ||
		    !cursor_hash(&in, &value))
			return error_set(err, "the server does not answer as ClickHouse does");
		*map_at(map, key, subkey) = value;
	}
	return 0;
}

int clickhouse_tables_survey(struct clickhouse_tables *tables, struct error *err)
{
	if (fill_map(tables, &tables->engines, "SELECT name, '', engine FROM system.tables", err) <
	    0)
		return -1;
	tables->has_database = tables->engines.count;
	return fill_map(tables, &tables->types, "SELECT table, name, type FROM system.columns",
			err);
}

void clickhouse_tables_free(struct clickhouse_tables *tables)
{
	map_free(&tables->engines);
	map_free(&tables->types);
}

static const uint64_t *engine_of(const struct clickhouse_tables *tables, const char *name)
{
	return map_find(&tables->engines, hash_of(name), hash_of(""));
}

bool clickhouse_tables_may_have_rows(const struct clickhouse_tables *tables, const char *name)
{
	return tables->cluster || engine_of(tables, name);
}

void clickhouse_tables_name(const struct clickhouse_tables *tables, struct buffer *out,
			    const char *name)
{
	clickhouse_quote(out, tables->database, '`');
	buffer_add_char(out, '.');
	clickhouse_quote(out, name, '`');
}

static const char *type_of(const struct db_column *column)
{
	if (column->type == DB_INTEGER)
		return column->required ? "Int64" : "Nullable(Int64)";
	return column->required ? "String" : "Nullable(String)";
}

static void add_column(struct buffer *sql, const char *before, const struct db_column *column)
{
	buffer_add_string(sql, before);
	clickhouse_quote(sql, column->name, '`');
	buffer_printf(sql, " %s", type_of(column));
}

static int run(struct clickhouse_tables *tables, struct buffer *sql, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer answer = { 0 };
	int result = clickhouse_connection_run(tables->connection, buffer_string(sql), NULL,
					       &answer, err);

	sql->size = 0;
	return result;
}

static int create(struct clickhouse_tables *tables, const struct db_table *schema,
		  struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer sql = { 0 };

	if (!tables->has_database) {
		buffer_add_string(&sql, "CREATE DATABASE IF NOT EXISTS ");
		clickhouse_quote(&sql, tables->database, '`');
		if (run(tables, &sql, err) < 0)
			return -1;
		tables->has_database = true;
	}
	buffer_add_string(&sql, "CREATE TABLE IF NOT EXISTS ");
	clickhouse_tables_name(tables, &sql, schema->name);
	for (size_t i = 0; i < schema->columns.count; i++)
		add_column(&sql, i ? ", " : " (", &schema->columns.items[i]);
	if (!tables->cluster) {
		buffer_printf(&sql, ") ENGINE = MergeTree() ORDER BY (host, trace_id, %s)",
			      db_table_column(schema, "time") < 0 ? "trace_row" : "time");
		return run(tables, &sql, err);
	}
	const char *const arguments[] = { tables->cluster, tables->shard_database, schema->name };

	for (size_t i = 0; i < ARRAY_COUNT(arguments); i++) {
		buffer_add_string(&sql, i ? ", " : ") ENGINE = Distributed(");
		clickhouse_quote(&sql, arguments[i], '\'');
	}
	/* A host's rows stay together, so that a shard can join them by itself. */
	buffer_add_string(&sql, ", cityHash64(host))");
	return run(tables, &sql, err);
}

static bool is_distributed(const struct clickhouse_tables *tables, const char *name)
{
	const uint64_t *engine = engine_of(tables, name);

	return engine ? *engine == hash_of("Distributed") : tables->cluster != NULL;
}

static void begin_probe(struct buffer *sql, const struct db_column *columns, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		buffer_add_string(sql, i ? ", " : "SELECT ");
		clickhouse_quote(sql, columns[i].name, '`');
	}
	buffer_add_string(sql, " FROM ");
}

/* An INSERT drops the values of a column that a shard lacks, without a word. A SELECT fails. */
static int end_probe(struct clickhouse_tables *tables, struct buffer *sql, const char *name,
		     struct error *err)
{
	clickhouse_where_trace(sql, "", "");
	if (run(tables, sql, err) == 0)
		return 0;
	return error_wrap(
		err,
		"the shards cannot take the rows of %s (if one lacks the table or a column, "
		"first export this trace to each with --tables-only)",
		name);
}

int clickhouse_tables_check_shards(struct clickhouse_tables *tables, const struct db_table *schema,
				   struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer sql = { 0 };

	if (!is_distributed(tables, schema->name))
		return 0;
	begin_probe(&sql, schema->columns.items, schema->columns.count);
	clickhouse_tables_name(tables, &sql, schema->name);
	return end_probe(tables, &sql, schema->name, err);
}

static int check_column_on_shards(struct clickhouse_tables *tables, const char *name,
				  const struct db_column *column, struct error *err)
{
	const char *const arguments[] = { tables->cluster, tables->shard_database, name };
	AUTO_VALUE(buffer_free) struct buffer sql = { 0 };

	begin_probe(&sql, column, 1);
	for (size_t i = 0; i < ARRAY_COUNT(arguments); i++) {
		buffer_add_string(&sql, i ? ", " : "cluster(");
		clickhouse_quote(&sql, arguments[i], '\'');
	}
	buffer_add_char(&sql, ')');
	return end_probe(tables, &sql, name, err);
}

static int fit_column(struct clickhouse_tables *tables, const struct db_table *schema,
		      const struct db_column *column, struct error *err)
{
	const uint64_t *type =
		map_find(&tables->types, hash_of(schema->name), hash_of(column->name));
	bool distributed = is_distributed(tables, schema->name);
	AUTO_VALUE(buffer_free) struct buffer sql = { 0 };

	if (type && *type == hash_of(type_of(column)))
		return 0;
	/* Only a table of ktrail's is widened, and a Distributed one only after its shards. */
	if (type || column->required || (distributed && !tables->cluster))
		return error_set(
			err, "the table %s.%s already exists without the column %s %s (%s)",
			tables->database, schema->name, column->name, type_of(column),
			type || column->required ? "choose another --database"
						 : "export to each shard with --tables-only, and "
						   "then give --cluster");
	if (distributed && check_column_on_shards(tables, schema->name, column, err) < 0)
		return -1;
	buffer_add_string(&sql, "ALTER TABLE ");
	clickhouse_tables_name(tables, &sql, schema->name);
	add_column(&sql, " ADD COLUMN ", column);
	return run(tables, &sql, err);
}

static int provide(struct clickhouse_tables *tables, const struct db_table *schema,
		   struct error *err)
{
	if (!engine_of(tables, schema->name))
		return create(tables, schema, err);
	for (size_t i = 0; i < schema->columns.count; i++)
		if (fit_column(tables, schema, &schema->columns.items[i], err) < 0)
			return -1;
	return 0;
}

static bool lost_race(const struct error *err)
{
	return strstr(err->text, " says: ") &&
	       (strstr(err->text, "already exists") || strstr(err->text, "right now"));
}

int clickhouse_tables_provide(struct clickhouse_tables *tables, const struct db_table *schema,
			      struct error *err)
{
	for (int tries = 1; provide(tables, schema, err) < 0; tries++) {
		if (!lost_race(err) || tries == RACE_TRIES)
			return -1;
		usleep(RACE_PAUSE_US);
		if (clickhouse_tables_survey(tables, err) < 0)
			return -1;
	}
	return 0;
}

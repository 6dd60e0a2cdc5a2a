/* The tables of a ClickHouse database that many traces share: made, checked or widened. */
#pragma once

#include "base/map.h"
#include "dataset/schema.h"
#include "export/database/clickhouse_connection.h"

/* Set the first four, and zero the rest. */
struct clickhouse_tables {
	struct clickhouse_connection *connection;
	const char *database;
	/* If set, a new table is a Distributed one, over its namesakes in the shards' database. */
	const char *cluster, *shard_database;

	struct map engines, types; /* hashes of what is there, by hashes of the names */
	bool has_database;
};

/* Asks the server what it has. */
int clickhouse_tables_survey(struct clickhouse_tables *tables, struct error *err);
void clickhouse_tables_free(struct clickhouse_tables *tables);

/* Whether the survey found the table, or a new one would show rows that shards hold. */
bool clickhouse_tables_may_have_rows(const struct clickhouse_tables *tables, const char *name);
/* Makes sure that rows with these columns fit. The first columns are host, trace_id, trace_row. */
int clickhouse_tables_provide(struct clickhouse_tables *tables, const struct db_table *schema,
			      struct error *err);
/* Fails if the table is a Distributed one, and a shard lacks any of these columns. */
int clickhouse_tables_check_shards(struct clickhouse_tables *tables, const struct db_table *schema,
				   struct error *err);
/* `database`.`name` */
void clickhouse_tables_name(const struct clickhouse_tables *tables, struct buffer *out,
			    const char *name);

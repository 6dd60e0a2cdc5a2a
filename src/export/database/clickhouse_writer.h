/* Adds one trace's rows to ClickHouse tables that many hosts share. */
#pragma once

#include "dataset/writer.h"
#include "export/database/clickhouse_connection.h"

/* The text must outlive the writer. */
struct clickhouse_target {
	struct clickhouse_address address;
	const char *database;
	const char *cluster, *shard_database; /* for new Distributed tables, or NULL */
};

struct table_writer *clickhouse_writer_open(const struct clickhouse_target *target,
					    struct error *err);
/* Says whose rows follow. Rows that the tables have of this trace already are not sent again. */
void clickhouse_writer_begin(struct table_writer *writer, const char *host, const char *trace_id);
/* Whether no row had to be sent. */
bool clickhouse_writer_had_all(struct table_writer *writer);

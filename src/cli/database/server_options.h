/* The options that say where a database server is. Both kinds of server share them. */
#pragma once

#include "cli/reading.h"
#include "export/database/mysql_connection.h"

struct server_options {
	struct mysql_address address;
	const char *database;
	const char *url, *trace_host, *cluster, *shard_database;
	bool tables_only;
};

extern const struct option_row server_option_rows[];

/* Refuses what is given but means nothing to this kind of server. */
int server_options_check(const struct server_options *options, const struct reading *reading,
			 bool clickhouse, struct error *err);

/* Describes and checks the options of the exports to servers. */
#include "cli/database/server_options.h"

#define AT(member) offsetof(struct server_options, member)

const struct option_row server_option_rows[] = {
	{ "database", 0, OPTION_TEXT, AT(database), "NAME",
	  "mysql: a new one (default: ktrail_DATE); clickhouse: a shared one (ktrail)" },
	{ "host", 0, OPTION_TEXT, AT(address.host), "HOST", "mysql, clickhouse: the server" },
	{ "port", 0, OPTION_NUMBER, AT(address.port), "PORT",
	  "mysql, clickhouse: its TCP or HTTP port" },
	{ "db-user", 0, OPTION_TEXT, AT(address.user), "USER",
	  "mysql, clickhouse: log in as this user" },
	{ "socket", 0, OPTION_TEXT, AT(address.socket), "FILE", "mysql: the server's socket" },
	{ "defaults-file", 0, OPTION_TEXT, AT(address.defaults_file), "FILE",
	  "mysql: read this option file alone" },
	{ "url", 0, OPTION_TEXT, AT(url), "URL",
	  "clickhouse: the server (default: $CLICKHOUSE_URL, or localhost:8123)" },
	{ "trace-host", 0, OPTION_TEXT, AT(trace_host), "NAME",
	  "clickhouse: the rows' host (default: the one in the trace)" },
	{ "cluster", 0, OPTION_TEXT, AT(cluster), "NAME",
	  "clickhouse: make new tables Distributed over this cluster" },
	{ "shard-database", 0, OPTION_TEXT, AT(shard_database), "NAME",
	  "clickhouse: with --cluster, the database that each shard has" },
	{ "tables-only", 0, OPTION_FLAG, AT(tables_only), NULL,
	  "clickhouse: make the tables and load nothing" },
	{ 0 },
};

int server_options_check(const struct server_options *options, const struct reading *reading,
			 bool clickhouse, struct error *err)
{
	const struct mysql_address *address = &options->address;

	if (reading->options->output)
		return error_usage(err, "-o names a file; for a server, use --database NAME");
	if (address->port > UINT16_MAX)
		return error_usage(err, "--port: the highest is 65535");
	if (clickhouse && (address->socket || address->defaults_file))
		return error_usage(err, "--socket and --defaults-file are for MySQL");
	if (!clickhouse && (options->url || options->trace_host || options->cluster ||
			    options->shard_database || options->tables_only))
		return error_usage(err, "--url, --trace-host, --cluster, --shard-database and "
					"--tables-only are for ClickHouse");
	if (options->url && (address->host || address->port))
		return error_usage(err, "give either --url, or --host and --port");
	if (!options->cluster != !options->shard_database)
		return error_usage(err, "--cluster and --shard-database go together");
	return 0;
}

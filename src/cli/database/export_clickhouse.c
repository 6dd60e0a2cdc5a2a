/* ktrail export --to clickhouse. */
#include "cli/database/server_options.h"
#include "cli/export_format.h"
#include "cli/messages.h"
#include "cli/sql_input.h"
#include "dataset/catalog.h"
#include "dataset/load.h"
#include "export/database/clickhouse_writer.h"

#define HTTP_PORT 8123

static char *server_url(const struct server_options *options)
{
	const char *host = options->address.host, *url = getenv("CLICKHOUSE_URL");

	if (options->url || (url && *url && !host && !options->address.port))
		return memory_copy_string(options->url ? options->url : url);
	return memory_format(host && strchr(host, ':') ? "http://[%s]:%u/" : "http://%s:%u/",
			     host ? host : "localhost",
			     options->address.port ? (unsigned)options->address.port : HTTP_PORT);
}

static int load(struct dataset *dataset, struct table_writer *writer, const char *host,
		struct error *err)
{
	if (!host)
		host = dataset->trace->info.host;
	if (!host)
		message_warning("the trace does not name its host, so that is 'unknown' (use "
				"--trace-host NAME)");
	if (catalog_take(dataset, err) < 0)
		return -1;
	const char *id = catalog_trace_id(dataset->catalog);

	clickhouse_writer_begin(writer, host ? host : "unknown", id);
	if (load_with_progress(dataset, writer, err) < 0)
		return -1;
	if (clickhouse_writer_had_all(writer))
		message("the trace %s was already loaded; nothing was added", id);
	return 0;
}

static int run(struct reading *reading, const void *data, struct error *err)
{
	const struct server_options *options = data;
	AUTO(free) char *url = server_url(options);
	const struct clickhouse_target target = {
		.address = { url,
			     options->address.user ? options->address.user
						   : getenv("CLICKHOUSE_USER"),
			     getenv("CLICKHOUSE_PASSWORD") },
		.database = options->database ? options->database : "ktrail",
		.cluster = options->cluster,
		.shard_database = options->shard_database,
	};

	if (server_options_check(options, reading, true, err) < 0)
		return -1;
	AUTO(table_writer_close) struct table_writer *writer = clickhouse_writer_open(&target, err);
	AUTO(dataset_close) struct dataset *dataset = writer ? reading_dataset(reading, err) : NULL;

	if (!dataset)
		return -1;
	if (options->tables_only)
		return load_create_tables(dataset, writer, err);
	return load(dataset, writer, options->trace_host, err);
}

static const struct export_format clickhouse_format = {
	.name = "clickhouse",
	.about = "the tables of ktrail sql, shared by the traces of many hosts",
	.rows = server_option_rows,
	.options_size = sizeof(struct server_options),
	.run = run,
};
REGISTER(export_formats, clickhouse_format);

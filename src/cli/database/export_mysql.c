/* ktrail export --to mysql. */
#include "cli/database/dated_database.h"
#include "cli/database/server_options.h"
#include "cli/export_format.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "cli/sql_input.h"
#include "export/database/mysql_writer.h"

static int run(struct reading *reading, const void *data, struct error *err)
{
	const struct server_options *options = data;
	AUTO_VALUE(buffer_free) struct buffer dated_name = { 0 };

	if (server_options_check(options, reading, false, err) < 0)
		return -1;
	reading->stop = signals_catch_stop();
	AUTO(table_writer_close)
	struct table_writer *writer =
		options->database
			? mysql_writer_open(&options->address, options->database, err)
			: dated_database_open(&options->address, "ktrail_", &dated_name, err);
	AUTO(dataset_close) struct dataset *dataset = writer ? reading_dataset(reading, err) : NULL;

	if (!dataset || load_with_progress(dataset, writer, err) < 0)
		return -1;
	if (!options->database)
		message("the database is %s", dated_name.data);
	return 0;
}

static const struct export_format mysql_format = {
	.name = "mysql",
	.about = "the tables of ktrail sql, in a new MySQL or MariaDB database",
	.rows = server_option_rows,
	.options_size = sizeof(struct server_options),
	.run = run,
};
REGISTER(export_formats, mysql_format);

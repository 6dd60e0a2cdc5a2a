/* ktrail export --to sqlite. */
#include "cli/export_format.h"
#include "cli/signals.h"
#include "cli/sql_input.h"
#include "export/sqlite/writer.h"

static int run(struct reading *reading, const void *options, struct error *err)
{
	const char *path = reading->options->output ? reading->options->output : "trace.db";

	reading->stop = signals_catch_stop();
	AUTO(table_writer_close) struct table_writer *writer = sqlite_file_open(path, err);
	AUTO(dataset_close) struct dataset *dataset = writer ? reading_dataset(reading, err) : NULL;

	return dataset ? load_with_progress(dataset, writer, err) : -1;
}

static const struct export_format sqlite_format = {
	.name = "sqlite",
	.about = "the tables of ktrail sql, in a new file (default: trace.db)",
	.run = run,
};
REGISTER(export_formats, sqlite_format);

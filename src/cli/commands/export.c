/* ktrail export: hands a trace to one of the formats. */
#include <assert.h>
#include <stdio.h>

#include "answers/io/devices.h"
#include "cli/messages.h"
#include "cli/reading.h"
#include "cli/signals.h"
#include "cli/sql_input.h"
#include "export/format.h"

REGISTRY(export_formats);

#define FORMATS_MAX 16

struct export_args {
	struct read_options read;
	int to; /* among `names` */
	struct export_options options;
};

struct running_export {
	struct export_job job;
	struct reading *reading;
};

/* Filled from the registry before main, since options are plain tables. */
static const struct export_format *formats[FORMATS_MAX];
static const char *names[FORMATS_MAX + 1];
static char examples[2048];

static const struct option_row rows[] = {
	{ "to", 0, OPTION_CHOICE, offsetof(struct export_args, to), "FORMAT",
	  "one of the formats below", names },
	{ "output", 'o', OPTION_TEXT, offsetof(struct read_options, output), "FILE",
	  "where a format that is a file goes" },
	{ 0 },
};

#define AT(member) offsetof(struct export_args, options.member)

static const struct option_row format_rows[] = {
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

static const struct option_group groups[] = {
	{ "Output", rows },
	READ_OPTIONS,
	{ "Options of single formats", format_rows },
	{ 0 },
};

__attribute__((constructor)) static void gather_formats(void)
{
	size_t count = 0;

	REGISTRY_EACH(struct export_format, format, export_formats) {
		size_t used = strlen(examples);

		assert(count < FORMATS_MAX);
		formats[count] = format;
		names[count++] = format->name;
		snprintf(examples + used, sizeof(examples) - used, "  ktrail export --to %-12s%s\n",
			 format->name, format->about);
	}
}

static struct reading *reading_of(struct export_job *job)
{
	return CONTAINER_OF(job, struct running_export, job)->reading;
}

static void want_events(struct export_job *job)
{
	reading_want_events(reading_of(job));
}

static int next(struct export_job *job, struct batch **batch, struct error *err)
{
	return reading_next(reading_of(job), batch, err);
}

static struct dataset *open_dataset(struct export_job *job, struct error *err)
{
	return reading_dataset(reading_of(job), err);
}

static const char *input_name(const struct reading *reading)
{
	if (!reading->paths.count || !strcmp(reading->paths.items[0], "-"))
		return NULL;
	const char *name = basename(reading->paths.items[0]);

	return *name ? name : reading->paths.items[0];
}

static int run_format(const struct export_format *format, const struct export_args *args,
		      struct reading *reading, struct error *err)
{
	if (format->output >= EXPORT_DATABASE_FILE)
		reading->stop = signals_catch_stop();
	else if (reading_open_output(reading, format->default_path, err) < 0)
		return -1;
	struct export_job job = {
		.trace = reading->trace,
		.pipeline = reading->pipeline,
		.selection = &reading->selection,
		.options = &args->options,
		.path = args->read.output ? args->read.output : format->default_path,
		.input_name = input_name(reading),
		.out = reading->out,
		.want_events = want_events,
		.next = next,
		.open_dataset = open_dataset,
		.show_progress = show_load_progress,
		.tell = message,
	};

	if (format->run(&(struct running_export){ job, reading }.job, err) < 0)
		return -1;
	if (format->only_block_events && !job.out->written && !job.out->buffer.size)
		message("%s", no_disk_io_reason(reading->trace));
	return reading_finish(reading, err);
}

static int run(void *data, struct error *err)
{
	struct export_args *args = data;

	if (args->to < 0)
		return error_usage(err, "export needs --to FORMAT (see ktrail export --help)");
	const struct export_format *format = formats[args->to];

	if (format->output == EXPORT_DATABASE_SERVER && args->read.output)
		return error_usage(err, "-o names a file; for a server, use --database NAME");
	if (args->options.address.port > UINT16_MAX)
		return error_usage(err, "--port: the highest is 65535");
	args->read.binary_output = format->output == EXPORT_BINARY;
	AUTO(reading_close) struct reading *reading = reading_open(&args->read, err);

	return reading ? run_format(format, args, reading, err) : -1;
}

static const struct command export_command = {
	.name = "export",
	.operands = "--to FORMAT [INPUT]",
	.about = "write a trace for another tool, a database or a browser",
	.examples = examples,
	.order = 80,
	.groups = groups,
	.args_size = sizeof(struct export_args),
	.defaults = &(const struct export_args){ .to = -1 },
	.run = run,
};
REGISTER(commands, export_command);

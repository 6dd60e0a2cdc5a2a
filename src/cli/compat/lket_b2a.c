/* lket-b2a: converts a trace to lket.out, to a MySQL database, or to both. */
#include <stdio.h>

#include "base/units.h"
#include "cli/messages.h"
#include "cli/reading.h"
#include "cli/signals.h"
#include "export/database/mysql_writer.h"
#include "export/lket/database.h"
#include "export/lket/records.h"
#include "export/lket/text.h"
#include "select/missing.h"

#define STATUS_BAD_OPTIONS 255 /* as the original has it */
#define RECORDS_PER_LOOK 4096
#define NOT_GIVEN (-1)

struct b2a_args {
	struct operands operands;
	bool to_file, to_mysql;
	int event_name, ids, app_name;
};

#define AT(member) offsetof(struct b2a_args, member)

static const char *const off_on[] = { "0", "1", NULL };

static const struct option_row rows[] = {
	{ "file", 'f', OPTION_FLAG, AT(to_file), NULL, "write the events as text to ./lket.out" },
	{ "mysql", 'm', OPTION_FLAG, AT(to_mysql), NULL,
	  "load them into a new database, DB<timestamp>" },
	{ "name", 'n', OPTION_CHOICE, AT(event_name), NULL, "show the event's name (default: 1)",
	  off_on },
	{ "id", 'i', OPTION_CHOICE, AT(ids), NULL, "show its group and hook (default: 0)", off_on },
	{ "appname", 'a', OPTION_CHOICE, AT(app_name), NULL, "show the process's name (default: 1)",
	  off_on },
	{ 0 },
};

static const struct option_group groups[] = { { "Options", rows }, { 0 } };

struct conversion {
	struct app_names names;
	struct lket_text_style style;
	struct output *out;
	struct table_writer *writer;
	struct lket_database *database;
	struct buffer database_name;
};

static void conversion_free(struct conversion *conversion)
{
	if (conversion->writer)
		table_writer_close(conversion->writer);
	if (conversion->database)
		lket_database_destroy(conversion->database);
	if (conversion->out)
		output_close(conversion->out);
	app_names_free(&conversion->names);
	buffer_free(&conversion->database_name);
}

/* The options came with the later line, so giving one asks for that line. */
static int begin_file(struct conversion *conversion, const struct b2a_args *args, struct error *err)
{
	conversion->style = (struct lket_text_style){
		.later = lket_has_pids(conversion->names.header) || args->event_name != NOT_GIVEN ||
			 args->ids != NOT_GIVEN || args->app_name != NOT_GIVEN,
		.event_name = args->event_name != 0,
		.ids = args->ids == 1,
		.app_name = args->app_name != 0,
	};
	conversion->out = output_open("lket.out", OUTPUT_WHOLE, err);
	if (!conversion->out)
		return -1;
	lket_text_header(&conversion->out->buffer, conversion->names.header);
	return 0;
}

static int begin_database(struct conversion *conversion, struct error *err)
{
	if (!mysql_writer_open_dated)
		return error_set(err, "-m: this build has no database support");
	conversion->writer = mysql_writer_open_dated(&(struct mysql_address){ 0 }, "DB",
						     &conversion->database_name, err);
	if (conversion->writer)
		conversion->database =
			lket_database_create(conversion->writer, conversion->names.header, err);
	return conversion->database ? 0 : -1;
}

static int convert_record(struct conversion *conversion, const struct lket_record *record,
			  struct error *err)
{
	int32_t pid;
	const char *name = app_names_update(&conversion->names, record, &pid);

	if (conversion->out) {
		lket_text_line(&conversion->out->buffer, &conversion->style, &conversion->names,
			       record);
		if (output_step(conversion->out, err) < 0)
			return -1;
	}
	if (!conversion->database)
		return 0;
	if (name && lket_database_add_name(conversion->database, pid, name, err) < 0)
		return -1;
	return lket_database_add(conversion->database, record, err);
}

static int convert(struct lket_records *records, const struct b2a_args *args, struct error *err)
{
	AUTO_VALUE(conversion_free)
	struct conversion conversion = {
		.names.header = lket_records_header(records),
	};
	const volatile sig_atomic_t *stop = signals_catch_stop();
	const struct lket_record *record;
	int more;

	if ((args->to_file && begin_file(&conversion, args, err) < 0) ||
	    (args->to_mysql && begin_database(&conversion, err) < 0))
		return -1;
	for (uint64_t count = 1; (more = lket_records_next(records, &record, err)) > 0 && !*stop;
	     count++) {
		if (convert_record(&conversion, record, err) < 0)
			return -1;
		if (count % RECORDS_PER_LOOK == 0 && progress_due())
			progress_show("%s events", count_text(count).text);
	}
	progress_clear();
	if (*stop)
		return error_set(err, "interrupted");
	if (more < 0 || (conversion.out && output_finish(conversion.out, err) < 0) ||
	    (conversion.writer && table_writer_finish(conversion.writer, err) < 0))
		return -1;
	if (conversion.writer)
		message("the database is %s", conversion.database_name.data);
	return 0;
}

static int run(const struct b2a_args *args, struct error *err)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();

	trace->on_warning = message_warning;
	AUTO(source_close)
	struct source *source =
		import_open(trace, &args->operands.words, &(struct import_options){ 0 }, err);
	AUTO(lket_records_close)
	struct lket_records *records = source ? lket_records_open(source, err) : NULL;

	if (!records || convert(records, args, err) < 0)
		return -1;
	missing_warn(trace);
	return trace->info.damaged ? STATUS_DAMAGED : STATUS_DONE;
}

static void print_usage(FILE *to)
{
	fputs("usage: lket-b2a OPTIONS FILE...\n\n"
	      "Converts LKET's stpd_cpu* files, or a trace of ktrail's. Give -f, -m or both.\n\n",
	      to);
	for (const struct option_row *row = rows; row->name; row++)
		fprintf(to, "  -%c %-5s%s\n", row->letter, row->choices ? "0|1" : "", row->help);
}

static int b2a_main(int argc, char **argv)
{
	struct b2a_args args = { .event_name = NOT_GIVEN, .ids = NOT_GIVEN, .app_name = NOT_GIVEN };
	struct error err = { 0 };
	int status = STATUS_BAD_OPTIONS;
	bool parsed = options_parse(groups, argv + 1, &args.operands, &err) == 0;

	for (char **word = args.operands.command; word && *word; word++)
		*VECTOR_ADD(args.operands.words) = *word;
	if (!parsed) {
		message("%s (see lket-b2a --help)", err.text);
	} else if (args.operands.help) {
		print_usage(stdout);
		status = STATUS_DONE;
	} else if ((!args.to_file && !args.to_mysql) || !args.operands.words.count) {
		print_usage(stderr);
	} else {
		status = run(&args, &err);
	}
	options_free(groups, &args.operands);
	return status < 0 ? message_error(&err) : status;
}

static const struct personality lket_b2a = { "lket-b2a", b2a_main };
REGISTER(personalities, lket_b2a);

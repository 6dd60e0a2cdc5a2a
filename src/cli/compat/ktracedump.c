/* ktracedump: HP-UX's report on ktracer's buffers, in the running kernel or in a crash dump. */
#include "cli/compat/ktracedump.h"

#include <dirent.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "capture/capture.h"
#include "capture/ftrace/buffers.h"
#include "capture/ktracer/session.h"
#include "cli/command.h"
#include "cli/compat/ktracedump_report.h"
#include "cli/compat/letter_options.h"
#include "cli/messages.h"
#include "import/crashdump/crashdump.h"

/* A build may be without crash dumps. */
#pragma weak crashdump_functions

REGISTRY(importers);

enum {
	INSTANCE = LETTER_NONE
};

static const struct letter_option options[] = {
	{ 'D', NULL, NULL, "read the running kernel (the default)", "Input" },
	{ 'm', NULL, NULL, "read the crash dump DUMP, or the one in the current folder" },
	{ INSTANCE, "instance", "name", "read this trace buffer instead of ktracer's" },
	{ 'N', NULL, NULL, "leave out the trace records", "Contents" },
	{ 'F', NULL, NULL, "list the selected functions" },
	{ 'f', NULL, "col:flags:regexp",
	  "keep the records whose column matches; flags are v, i, w, x" },
	{ 'S', NULL, "[-]col", "sort the records of all CPUs by a column; - reverses" },
	{ 'J', NULL, "col", "show a column", "Columns" },
	{ 'j', NULL, "col", "hide a column" },
	{ 'a', NULL, NULL, "show the arguments" },
	{ 'g', NULL, NULL, "show the globals" },
	{ 'A', NULL, NULL, "show all columns" },
	{ 'H', NULL, NULL, "list the columns" },
	{ '?', "help", NULL, "print this" },
	{ 0 },
};

struct dump {
	struct given_options given;
	struct dump_layout layout;
	struct import_options import;
	struct trace *trace;
	char *path; /* of the crash dump, or NULL for the running kernel */
	struct buffer functions;
	struct call_records records;
};

static void dump_free(struct dump *dump)
{
	call_records_free(&dump->records);
	buffer_free(&dump->functions);
	free(dump->path);
	trace_destroy(dump->trace);
	dump_layout_free(&dump->layout);
	given_options_free(&dump->given);
}

static void show_group(struct dump_layout *layout, enum column_group group)
{
	for (size_t i = 0; i < DUMP_COLUMNS; i++)
		layout->shown[i] |= dump_columns[i].group == group;
}

static void show_all(struct dump_layout *layout)
{
	memset(layout->shown, true, sizeof(layout->shown));
}

static int show_columns(struct dump_layout *layout, const char *names, bool shown,
			struct error *err)
{
	AUTO(free) char *copy = memory_copy_string(names);

	for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
		const struct dump_column *column = dump_column_find(name, err);

		if (!column)
			return -1;
		layout->shown[column - dump_columns] = shown;
	}
	return 0;
}

static int apply_option(struct dump *dump, const struct given_option *option, struct error *err)
{
	struct dump_layout *layout = &dump->layout;

	switch (option->key) {
	case 'J':
	case 'j':
		return show_columns(layout, option->value, option->key == 'J', err);
	case 'a':
	case 'g':
		show_group(layout, option->key == 'a' ? GROUP_ARGUMENTS : GROUP_GLOBALS);
		return 0;
	case 'A':
		show_all(layout);
		return 0;
	case 'f':
		return dump_layout_add_filter(layout, option->value, err);
	case 'S':
		layout->descending = *option->value == '-';
		layout->order = dump_column_find(option->value + layout->descending, err);
		return layout->order ? 0 : -1;
	case INSTANCE:
		dump->import.instance = option->value;
		return 0;
	default:
		return 0;
	}
}

static int parse(struct dump *dump, int argc, char **argv, struct error *err)
{
	const struct given_options *given = &dump->given;

	if (letter_options_parse(options, argc, argv, &dump->given, err) < 0)
		return -1;
	bool crash = given_last(given, 'm');

	if (crash && given_last(given, 'D'))
		return error_usage(err, "give -D or -m, not both");
	if (given->operands.count > crash)
		return error_usage(err, "'%s' is not an option%s", given->operands.items[crash],
				   crash ? "" : " (a crash dump needs -m)");
	show_group(&dump->layout, GROUP_DEFAULT);
	for (size_t i = 0; i < given->all.count; i++)
		if (apply_option(dump, &given->all.items[i], err) < 0)
			return -1;
	return 0;
}

static bool is_crash_dump(const char *path)
{
	struct error ignored;
	struct stat file;

	if (stat(path, &file) < 0 || !S_ISREG(file.st_mode))
		return false;
	AUTO(input_close) struct input *in = input_open(path, &ignored);

	REGISTRY_EACH(struct importer, importer, importers)
		if (in && !strcmp(importer->name, "crashdump"))
			return importer->recognises(in);
	return false;
}

/* A folder that kdump made also holds the kernel's log, and often more. */
static char *find_dump(const char *place, struct error *err)
{
	DIR *folder = opendir(place);
	AUTO(free) char *found = NULL;
	size_t count = 0;

	if (!folder)
		return memory_copy_string(place);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		AUTO(free) char *path = memory_format("%s/%s", place, entry->d_name);

		if (is_crash_dump(path) && !count++)
			found = TAKE(path);
	}
	closedir(folder);
	if (count == 1)
		return TAKE(found);
	error_set(err, "%s has %s; name one: ktracedump -m DUMP",
		  strcmp(place, ".") ? place : "the current folder",
		  count ? "several crash dumps" : "no crash dump");
	return NULL;
}

static void list_functions(struct buffer *names, const struct function_list *list)
{
	EACH_FUNCTION(function, list) {
		if (!function->chosen)
			continue;
		buffer_add_string(names, function->name);
		if (function->module)
			buffer_printf(names, " [%s]", function->module);
		buffer_add_string(names, function->stops ? " STOP\n" : "\n");
	}
	for (size_t i = 0; i < list->awaited.count; i++)
		buffer_printf(names, "* [%s]\n", list->awaited.items[i]);
}

/* The lock is held meanwhile, so that no ktracer halts buffers that are only paused for a copy. */
static int read_kernel(struct dump *dump, bool with_records, struct error *err)
{
	AUTO(ktracer_close) struct ktracer *session = ktracer_open(dump->trace, err);
	struct trace *trace = dump->trace;

	if (!session)
		return -1;
	if (given_last(&dump->given, 'F')) {
		if (!ktracer_functions(session, err))
			return -1;
		list_functions(&dump->functions, session->list);
	}
	if (session->settings.records && !dump->import.instance) {
		AUTO(free) char *records = memory_format("%" PRIu64, session->settings.records);

		trace_set_fact(trace, "records", records);
	}
	if (!with_records) {
		buffers_describe(trace, session->settings.records ? session->instance : NULL);
		return 0;
	}
	if (!session->instance && !dump->import.instance)
		return error_set(err, "ktracer has no buffers (ktracer -R makes some, and "
				      "--instance reads others)");
	AUTO(source_close)
	struct source *source = capture_open_buffers(trace, dump->import.instance, false, err);

	return source ? call_records_read(&dump->records, source, err) : -1;
}

static int read_crash_dump(struct dump *dump, bool with_records, struct error *err)
{
	const struct words *operands = &dump->given.operands;

	dump->path = find_dump(operands->count ? operands->items[0] : ".", err);
	if (!dump->path)
		return -1;
	if (given_last(&dump->given, 'F')) {
		if (!crashdump_functions)
			return error_set(err, "this build cannot read crash dumps");
		if (crashdump_functions(dump->path, dump->import.instance, &dump->functions, err) <
		    0)
			return -1;
	}
	struct words paths = { (const char *[]){ dump->path }, 1 };
	AUTO(source_close)
	struct source *source = import_open(dump->trace, &paths, &dump->import, err);

	if (!source)
		return -1;
	return with_records ? call_records_read(&dump->records, source, err) : 0;
}

static int report(struct dump *dump, struct output *out, struct error *err)
{
	bool with_records = !given_last(&dump->given, 'N');

	if (given_last(&dump->given, 'H')) {
		show_all(&dump->layout);
		dump_add_columns(&out->buffer, &dump->layout);
		return 0;
	}
	if ((given_last(&dump->given, 'm') ? read_crash_dump : read_kernel)(dump, with_records,
									    err) < 0)
		return -1;
	dump_add_header(&out->buffer, dump->trace, dump->path ? dump->path : "the running kernel");
	if (given_last(&dump->given, 'F'))
		dump_add_functions(&out->buffer, buffer_string(&dump->functions));
	return with_records ? dump_print_records(out, &dump->layout, &dump->records, err) : 0;
}

int ktracedump_main(int argc, char **argv)
{
	AUTO_VALUE(dump_free) struct dump dump = { .trace = trace_create() };
	struct error err;

	dump.trace->on_warning = message_warning;
	if (parse(&dump, argc, argv, &err) < 0)
		return message_error(&err);
	if (given_last(&dump.given, '?')) {
		letter_options_help(options, "ktracedump [-D | -m [DUMP]] [OPTION...]", stdout);
		return STATUS_DONE;
	}
	AUTO(output_close) struct output *out = output_open(NULL, OUTPUT_WHOLE, &err);

	if (!out || report(&dump, out, &err) < 0 || output_finish(out, &err) < 0)
		return message_error(&err);
	return dump.trace->info.damaged ? STATUS_DAMAGED : STATUS_DONE;
}

static const struct personality ktracedump = { "ktracedump", ktracedump_main };
REGISTER(personalities, ktracedump);

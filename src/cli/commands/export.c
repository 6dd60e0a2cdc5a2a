/* ktrail export: hands a trace to one of the formats. */
#include <assert.h>
#include <stdio.h>

#include "cli/export_format.h"

REGISTRY(export_formats);

#define FORMATS_MAX 16
#define FORMAT_OPTIONS_SIZE 256

struct export_args {
	struct read_options read;
	int to; /* among `names` */
	_Alignas(max_align_t) char own[FORMATS_MAX][FORMAT_OPTIONS_SIZE];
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

static struct option_group groups[FORMATS_MAX + 5] = { { "Output", rows }, READ_OPTIONS };

/* The first format with these rows holds their values. */
static size_t options_holder(size_t format)
{
	size_t first = 0;

	while (formats[first]->rows != formats[format]->rows)
		first++;
	return first;
}

__attribute__((constructor)) static void gather_formats(void)
{
	size_t count = 0, group = 0;

	REGISTRY_EACH(struct export_format, format, export_formats) {
		assert(count < FORMATS_MAX && format->options_size <= FORMAT_OPTIONS_SIZE);
		formats[count++] = format;
	}
	while (groups[group].rows)
		group++;
	for (size_t i = 0; i < count; i++) {
		size_t used = strlen(examples);

		names[i] = formats[i]->name;
		snprintf(examples + used, sizeof(examples) - used, "  ktrail export --to %-12s%s\n",
			 formats[i]->name, formats[i]->about);
		if (formats[i]->rows && options_holder(i) == i)
			groups[group++] = (struct option_group){ "Options of single formats",
								 formats[i]->rows,
								 offsetof(struct export_args, own) +
									 i * FORMAT_OPTIONS_SIZE };
	}
}

static int run(void *data, struct error *err)
{
	struct export_args *args = data;

	if (args->to < 0)
		return error_usage(err, "export needs --to FORMAT (see ktrail export --help)");
	const struct export_format *format = formats[args->to];

	args->read.binary_output = format->binary;
	AUTO(reading_close) struct reading *reading = reading_open(&args->read, err);

	if (!reading || format->run(reading, args->own[options_holder((size_t)args->to)], err) < 0)
		return -1;
	return reading_finish(reading, err);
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

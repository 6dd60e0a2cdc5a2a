/* Drives getopt_long and writes help, both from one table. */
#include "cli/compat/letter_options.h"

#include <getopt.h>

#include "base/buffer.h"

#define OPERAND 1
#define HELP_COLUMN 28

/* getopt's '?' also stands for any unknown option, which optopt then names. */
static int check(int key, char **argv, struct error *err)
{
	const char *program = basename(argv[0]);

	if (key == ':')
		return error_usage(err, "%s needs a value (see %s -?)", argv[optind - 1], program);
	if (key != '?' || optopt == '?')
		return 0;
	if (optopt && optopt < LETTER_NONE)
		return error_usage(err, "unknown option -%c (see %s -?)", optopt, program);
	if (!strcmp(argv[optind - 1], "--help"))
		return 0;
	return error_usage(err, "unknown option %s (see %s -?)", argv[optind - 1], program);
}

int letter_options_parse(const struct letter_option *options, int argc, char **argv,
			 struct given_options *given, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer letters = { 0 };
	VECTOR(struct option) names = { 0 };
	int key, result = 0;

	buffer_add_string(&letters, "-:");
	for (const struct letter_option *row = options; row->key; row++) {
		if (row->key == '?')
			continue;
		if (row->key < LETTER_NONE)
			buffer_printf(&letters, "%c%s", row->key, row->value ? ":" : "");
		if (row->long_name)
			*VECTOR_ADD(names) =
				(struct option){ row->long_name, !!row->value, NULL, row->key };
	}
	(void)VECTOR_ADD(names);
	optind = 0;
	while (!result &&
	       (key = getopt_long(argc, argv, buffer_string(&letters), names.items, NULL)) >= 0) {
		result = check(key, argv, err);
		if (key == OPERAND)
			*VECTOR_ADD(given->operands) = optarg;
		else
			*VECTOR_ADD(given->all) = (struct given_option){ key, optarg };
	}
	for (; optind < argc; optind++)
		*VECTOR_ADD(given->operands) = argv[optind];
	VECTOR_FREE(names);
	return result;
}

void letter_options_help(const struct letter_option *options, const char *usage, FILE *to)
{
	fprintf(to, "usage: %s\n", usage);
	for (const struct letter_option *row = options; row->key; row++) {
		if (row->heading)
			fprintf(to, "\n%s:\n", row->heading);
		int width = row->key < LETTER_NONE ? fprintf(to, "  -%c", row->key)
						   : fprintf(to, "  --%s", row->long_name);

		if (row->value)
			width += fprintf(to, " %s", row->value);
		fprintf(to, "%*s %s\n", MAX(HELP_COLUMN - width, 0), "", row->help);
	}
}

const struct given_option *given_last(const struct given_options *given, int key)
{
	for (size_t i = given->all.count; i--;)
		if (given->all.items[i].key == key)
			return &given->all.items[i];
	return NULL;
}

void given_options_free(struct given_options *given)
{
	VECTOR_FREE(given->all);
	words_free(&given->operands);
}

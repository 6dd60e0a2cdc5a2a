/* Parses a command line by its tables. */
#include "cli/options.h"

#include <string.h>

#include "base/suggest.h"
#include "base/units.h"

struct match {
	const struct option_row *row;
	size_t offset;
};

/* By name, or by letter if `name` is NULL. */
static struct match find(const struct option_group *groups, const char *name, char letter)
{
	for (const struct option_group *group = groups; group && group->rows; group++)
		for (const struct option_row *row = group->rows; row->name; row++)
			if (name ? !strcmp(row->name, name) : row->letter == letter)
				return (struct match){ row, group->offset + row->offset };
	return (struct match){ 0 };
}

const struct option_row *options_find(const struct option_group *groups, const char *name)
{
	return find(groups, name, 0).row;
}

static int refuse_unknown(const struct option_group *groups, const char *name, struct error *err)
{
	struct suggestions near = { .wanted = name };

	for (const struct option_group *group = groups; group && group->rows; group++)
		for (const struct option_row *row = group->rows; row->name; row++)
			suggest(&near, row->name);
	error_usage(err, "unknown option --%s", name);
	return near.count ? error_append(err, " (did you mean --%s?)", near.best[0].name) : -1;
}

static int set_choice(const char *const *choices, const char *value, int *index, struct error *err)
{
	for (*index = 0; choices[*index]; ++*index)
		if (!strcmp(choices[*index], value))
			return 0;
	error_usage(err, "'%s' is not one of", value);
	for (size_t i = 0; choices[i]; i++)
		error_append(err, "%s %s", i ? "," : "", choices[i]);
	return -1;
}

static int add_list(struct operands *args, struct words *words, const char *value,
		    struct error *err)
{
	char *rest = *VECTOR_ADD(args->owned) = memory_copy_string(value);
	size_t before = words->count;

	for (char *word; (word = strtok_r(rest, ", ", &rest));)
		*VECTOR_ADD(*words) = word;
	return words->count > before ? 0 : error_usage(err, "the list is empty");
}

static int set_value(struct match match, const char *value, struct operands *args,
		     struct error *err)
{
	void *place = (char *)args + match.offset;

	switch (match.row->kind) {
	case OPTION_FLAG:
		*(bool *)place = true;
		return 0;
	case OPTION_TEXT:
		*(const char **)place = value;
		return 0;
	case OPTION_WORDS:
		*VECTOR_ADD(*(struct words *)place) = value;
		return 0;
	case OPTION_LIST:
		return add_list(args, place, value, err);
	case OPTION_NUMBER:
		return parse_uint(value, place) ? 0
						: error_usage(err, "'%s' is not a number", value);
	case OPTION_CHOICE:
		return set_choice(match.row->choices, value, place, err);
	case OPTION_OFFSET:
		return parse_duration(value, place, err);
	default:
		if (match.row->kind == OPTION_SIZE ? parse_size(value, place, err) < 0
						   : parse_duration(value, place, err) < 0)
			return -1;
		return *(uint64_t *)place ? 0 : error_usage(err, "it must be more than 0");
	}
}

/* `attached` is a value in the same word. Moves `*argv` on if the value is the next word. */
static int apply(struct match match, const char *attached, char ***argv, struct operands *args,
		 struct error *err)
{
	bool flag = match.row->kind == OPTION_FLAG;

	if (flag && attached)
		return error_usage(err, "--%s takes no value", match.row->name);
	if (!flag && !attached && (!(*argv)[1] || !strcmp((*argv)[1], "--")))
		return error_usage(err, "--%s needs a value", match.row->name);
	if (set_value(match, flag || attached ? attached : *++*argv, args, err) < 0)
		return error_wrap(err, "--%s", match.row->name);
	return 0;
}

static int parse_long(const struct option_group *groups, char ***argv, struct operands *args,
		      struct error *err)
{
	const char *word = **argv + 2, *equals = strchr(word, '=');
	AUTO(free) char *name = memory_copy_text(word, strcspn(word, "="));
	struct match match = find(groups, name, 0);

	if (!match.row)
		return refuse_unknown(groups, name, err);
	return apply(match, equals ? equals + 1 : NULL, argv, args, err);
}

static int parse_letters(const struct option_group *groups, char ***argv, struct operands *args,
			 struct error *err)
{
	for (const char *at = **argv + 1; *at; at++) {
		struct match match = find(groups, NULL, *at);

		if (!match.row)
			return error_usage(err, "unknown option -%c", *at);
		if (match.row->kind != OPTION_FLAG)
			return apply(match, at[1] ? at + 1 : NULL, argv, args, err);
		set_value(match, NULL, args, err);
	}
	return 0;
}

int options_parse(const struct option_group *groups, char **argv, struct operands *args,
		  struct error *err)
{
	for (; *argv && !args->help; argv++) {
		const char *word = *argv;

		if (!strcmp(word, "--")) {
			args->command = argv + 1;
			return argv[1] ? 0 : error_usage(err, "a command must follow --");
		}
		if (!strcmp(word, "--help") ||
		    (!strcmp(word, "-h") && !find(groups, NULL, 'h').row))
			args->help = true;
		else if (word[0] != '-' || !word[1])
			*VECTOR_ADD(args->words) = word;
		else if ((word[1] == '-' ? parse_long : parse_letters)(groups, &argv, args, err) <
			 0)
			return -1;
	}
	return 0;
}

void options_free(const struct option_group *groups, struct operands *args)
{
	for (const struct option_group *group = groups; group && group->rows; group++)
		for (const struct option_row *row = group->rows; row->name; row++)
			if (row->kind == OPTION_WORDS || row->kind == OPTION_LIST)
				words_free((void *)((char *)args + group->offset + row->offset));
	for (size_t i = 0; i < args->owned.count; i++)
		free(args->owned.items[i]);
	VECTOR_FREE(args->owned);
	words_free(&args->words);
}

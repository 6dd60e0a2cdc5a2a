/* ktrail completion: scripts for bash and zsh, made from the tables of commands and options. */
#include <stdio.h>

#include "cli/command.h"
#include "event/trace.h"

/* Words for an option's value, or none for a file's name. */
static void print_values(const struct option_row *row)
{
	for (size_t i = 0; row->choices && row->choices[i]; i++)
		printf("%s ", row->choices[i]);
	if (!row->value || strcmp(row->value, "EVENTS") != 0)
		return;
	AUTO(trace_destroy) struct trace *trace = trace_create();
	const char *before = "";

	for (size_t id = 0; id < trace->types.count; id++) {
		const char *name = trace->types.items[id]->name;
		size_t group = strcspn(name, ".");

		if (name[group] && strncmp(name, before, group + 1) != 0)
			printf("%.*s ", (int)group, name);
		printf("%s ", before = name);
	}
}

static bool has_values(const struct option_row *row)
{
	return row->choices || (row->value && !strcmp(row->value, "EVENTS"));
}

static void each_option(const struct command *command, void (*print)(const struct option_row *row))
{
	for (const struct option_group *group = command->groups; group && group->rows; group++)
		for (const struct option_row *row = group->rows; row->name; row++)
			if (options_find(command->groups, row->name) == row)
				print(row);
}

/* The first words of the commands, or the second words of those that begin with `family`. */
static void print_names(const struct command_list *list, const char *family, size_t length)
{
	for (size_t i = 0; i < list->all.count; i++) {
		const char *name = list->all.items[i]->name;

		if (!strncmp(name, family, length))
			printf("%.*s ", (int)strcspn(name + length, " "), name + length);
	}
}

/* The length of a two-word name's first word with its space, if it is its family's first; or 0. */
static size_t opens_family(const struct command_list *list, size_t index)
{
	const char *name = list->all.items[index]->name;
	size_t length = strcspn(name, " ") + 1;

	for (size_t i = 0; i < index; i++)
		if (!strncmp(list->all.items[i]->name, name, length))
			return 0;
	return name[length - 1] ? length : 0;
}

static void print_bash_value(const struct option_row *row)
{
	if (row->kind == OPTION_FLAG)
		return;
	printf("\t\t--%s", row->name);
	if (row->letter)
		printf(" | -%c", row->letter);
	printf(") words='");
	print_values(row);
	printf("' ;;\n");
}

static void print_bash_name(const struct option_row *row)
{
	printf("--%s ", row->name);
}

static void print_bash(const struct command_list *list)
{
	printf("# bash completion for ktrail\n_ktrail() {\n"
	       "\tlocal word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} "
	       "words=\n"
	       "\tcase \"${COMP_WORDS[*]:1:COMP_CWORD-1} \" in\n"
	       "\t*' -- ') mapfile -t COMPREPLY < <(compgen -c -- \"$word\") && return ;;\n"
	       "\t*' -- '*) ;;\n\t' ') words='");
	print_names(list, "", 0);
	printf("' ;;\n");
	for (size_t i = 0; i < list->all.count; i++) {
		const struct command *command = list->all.items[i];
		size_t family = opens_family(list, i);

		if (family) {
			printf("\t'%.*s') words='", (int)family, command->name);
			print_names(list, command->name, family);
			printf("' ;;\n");
		}
		printf("\t'%s '*)\n\t\tcase $before in\n", command->name);
		each_option(command, print_bash_value);
		printf("\t\t*) [[ $word != -* ]] || words='--help ");
		each_option(command, print_bash_name);
		printf("' ;;\n\t\tesac\n\t\t;;\n");
	}
	printf("\tesac\n\tmapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\" | sort "
	       "-u)\n}\n"
	       "complete -o default -F _ktrail ktrail\n");
}

static void print_zsh_spelling(const struct option_row *row, const char *spelling)
{
	bool repeats = row->kind == OPTION_WORDS || row->kind == OPTION_LIST;

	printf(" \\\n\t\t\t'%s%s[", repeats ? "*" : "", spelling);
	for (const char *at = row->help; *at; at++)
		printf("%s%c", *at == '\'' ? "'\\'" : strchr("[]:\\", *at) ? "\\" : "", *at);
	putchar(']');
	if (row->kind != OPTION_FLAG)
		printf(":%s:", row->name);
	if (has_values(row)) {
		putchar('(');
		print_values(row);
		putchar(')');
	} else if (row->value && (!strcmp(row->value, "FILE") || !strcmp(row->value, "DEVICE"))) {
		printf("_files");
	}
	putchar('\'');
}

static void print_zsh_option(const struct option_row *row)
{
	AUTO(free) char *name = memory_format("--%s", row->name);

	print_zsh_spelling(row, name);
	if (row->letter)
		print_zsh_spelling(row, (char[]){ '-', row->letter, '\0' });
}

static void print_zsh(const struct command_list *list)
{
	printf("#compdef ktrail\n_ktrail() {\n\tlocal end=${words[(i)--]}\n"
	       "\tcase \"${words[2,CURRENT-1]} \" in\n"
	       "\t*' -- '*)\n\t\tshift $end words && ((CURRENT -= end)) && _normal ;;\n\t' ') "
	       "compadd ");
	print_names(list, "", 0);
	printf(";;\n");
	for (size_t i = 0; i < list->all.count; i++) {
		const struct command *command = list->all.items[i];
		int words = strchr(command->name, ' ') ? 2 : 1;
		size_t family = opens_family(list, i);

		if (family) {
			printf("\t'%.*s') compadd ", (int)family, command->name);
			print_names(list, command->name, family);
			printf(";;\n");
		}
		printf("\t'%s '*)\n\t\tshift %d words && ((CURRENT -= %d))\n\t\t_arguments "
		       "'*:file:_files'",
		       command->name, words, words);
		each_option(command, print_zsh_option);
		printf(" ;;\n");
	}
	printf("\tesac\n}\n_ktrail \"$@\"\n");
}

static int run(void *data, struct error *err)
{
	const struct operands *operands = data;
	const char *shell = operands->words.count == 1 ? operands->words.items[0] : "";

	if (strcmp(shell, "bash") != 0 && strcmp(shell, "zsh") != 0)
		return error_usage(err, "completion is for bash or zsh");
	struct command_list list = commands_sorted();

	(*shell == 'b' ? print_bash : print_zsh)(&list);
	VECTOR_FREE(list.all);
	return fflush(stdout) ? error_errno(err, "cannot write standard output") : STATUS_DONE;
}

static const struct command completion_command = {
	.name = "completion",
	.operands = "bash|zsh",
	.about = "print a shell's completion script",
	.order = 99,
	.args_size = sizeof(struct operands),
	.run = run,
};
REGISTER(commands, completion_command);

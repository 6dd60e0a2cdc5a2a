/* Lays out help. */
#include "cli/help.h"

#include <stdio.h>
#include <string.h>

#define HELP_COLUMN 26

void help_print_commands(const char *prefix, bool to_stderr)
{
	struct command_list list = commands_sorted();
	FILE *to = to_stderr ? stderr : stdout;

	fputs("ktrail: what did the kernel do, and for whom?\n\n"
	      "usage: ktrail COMMAND [OPTION...]\n\n",
	      to);
	for (size_t i = 0; i < list.all.count; i++)
		if (!strncmp(list.all.items[i]->name, prefix, strlen(prefix)))
			fprintf(to, "  %-16s%s\n", list.all.items[i]->name,
				list.all.items[i]->about);
	fputs("\nStart with: ktrail record -- COMMAND, then ktrail summary.\n"
	      "ktrail COMMAND --help shows a command's options.\n",
	      to);
	VECTOR_FREE(list.all);
}

static void print_row(const struct option_row *row)
{
	int width = row->letter ? printf("  -%c, --%s", row->letter, row->name)
				: printf("      --%s", row->name);

	if (row->value)
		width += printf(" %s", row->value);
	for (size_t i = 0; !row->value && row->choices && row->choices[i]; i++)
		width += printf("%c%s", i ? '|' : ' ', row->choices[i]);
	if (width >= HELP_COLUMN - 1) {
		putchar('\n');
		width = 0;
	}
	printf("%*s%s\n", HELP_COLUMN - width, "", row->help);
}

void help_print_command(const struct command *command)
{
	printf("usage: ktrail %s [OPTION...] %s\n\n%s\n", command->name, command->operands,
	       command->about);
	for (const struct option_group *group = command->groups; group && group->rows; group++) {
		if (group->title)
			printf("\n%s:\n", group->title);
		for (const struct option_row *row = group->rows; row->name; row++)
			if (options_find(command->groups, row->name) == row)
				print_row(row);
	}
	if (command->examples)
		printf("\nExamples:\n%s", command->examples);
}

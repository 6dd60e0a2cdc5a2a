/* Runs one command: its options, its help, and its exit status. */
#include "cli/command.h"

#include <string.h>

#include "cli/help.h"
#include "cli/messages.h"

REGISTRY(commands);

static int by_order(const void *a, const void *b)
{
	const struct command *left = *(const struct command *const *)a;
	const struct command *right = *(const struct command *const *)b;

	return left->order != right->order ? left->order - right->order
					   : strcmp(left->name, right->name);
}

struct command_list commands_sorted(void)
{
	struct command_list list = { 0 };

	REGISTRY_EACH(struct command, command, commands)
		*VECTOR_ADD(list.all) = command;
	VECTOR_SORT(list.all, by_order);
	return list;
}

int command_execute(const struct command *command, char **argv)
{
	AUTO(free) struct operands *args = memory_new(1, command->args_size);
	struct error err = { 0 };

	if (command->defaults)
		memcpy(args, command->defaults, command->args_size);
	int status = options_parse(command->groups, argv, args, &err);

	if (status == 0 && args->help)
		help_print_command(command);
	else if (status == 0)
		status = command->run(args, &err);
	options_free(command->groups, args);
	return status < 0 ? message_error(&err) : status;
}

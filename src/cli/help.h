/* Prints help from the tables of commands and options. */
#pragma once

#include "cli/command.h"

/* Lists the commands whose names begin with `prefix`, which may be empty. */
void help_print_commands(const char *prefix, bool to_stderr);
void help_print_command(const struct command *command);

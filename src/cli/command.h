/* The commands of ktrail, and the other programs that it is when called by their names. */
#pragma once

#include "base/registry.h"
#include "cli/options.h"

enum exit_status {
	STATUS_DONE,
	STATUS_FAILED,
	STATUS_USAGE,
	STATUS_DAMAGED,
	STATUS_NO_HIT,
	STATUS_RECORD_FAILED = 125,
};

struct command {
	const char *name;     /* "report", "io top" */
	const char *operands; /* for the usage line: "[INPUT]" */
	const char *about;    /* one line, in lower case */
	const char *examples; /* lines for the end of its help, or NULL */
	int order;            /* its place in the list of commands */
	const struct option_group *groups;
	/* The struct that the options fill, which begins with a struct operands. */
	size_t args_size;
	const void *defaults; /* such a struct, or NULL for zeros */
	/* Returns an exit status; or -1, and the error is printed and decides the status. */
	int (*run)(void *args, struct error *err);
};

/* Each command does REGISTER(commands, its_command). */

struct command_list {
	VECTOR(const struct command *) all;
};

/* In their order. Free it with VECTOR_FREE. */
struct command_list commands_sorted(void);
/* Parses the words after the command's name and runs it. Returns the exit status. */
int command_execute(const struct command *command, char **argv);

/* A program that is a link to ktrail. Each does REGISTER(personalities, itself). */
struct personality {
	const char *name;
	int (*main)(int argc, char **argv);
};

/* Finds the program and the command that the command line means. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/output.h"
#include "base/suggest.h"
#include "cli/help.h"
#include "cli/messages.h"
#include "cli/signals.h"

REGISTRY(commands);
REGISTRY(personalities);

static void out_of_memory(size_t bytes)
{
	fprintf(stderr, "ktrail: out of memory (asked for %zu bytes more)\n", bytes);
	outputs_abandon();
	exit(STATUS_FAILED);
}

/* How many of the words spell the name; 0 if the first does not begin it. */
static int words_matched(const char *name, char **words, bool *whole)
{
	size_t length = strlen(words[0]);

	if (strncmp(name, words[0], length) != 0 || (name[length] && name[length] != ' '))
		return 0;
	*whole = !name[length] || (words[1] && !strcmp(name + length + 1, words[1]));
	return name[length] ? 2 : 1;
}

static bool asks_for_help(const char *word)
{
	return word && (!strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h"));
}

static int dispatch(char **words, bool help)
{
	struct suggestions near = { .wanted = words[0] };
	bool family = false;
	struct error err;

	REGISTRY_EACH(struct command, command, commands) {
		bool whole = false;
		int count = words_matched(command->name, words, &whole);

		if (whole)
			return command_execute(command,
					       help ? (char *[]){ "--help", NULL } : words + count);
		family |= count > 0;
		suggest(&near, command->name);
	}
	if (family) {
		help |= asks_for_help(words[1]);
		if (!help && words[1])
			message("unknown command '%s %s'", words[0], words[1]);
		help_print_commands(words[0], !help);
		return help ? STATUS_DONE : STATUS_USAGE;
	}
	error_usage(&err, "unknown command '%s'%s", words[0],
		    near.count ? "" : " (see ktrail --help)");
	suggestions_append(&near, &err);
	return message_error(&err);
}

/*
 * A file that took a closed standard descriptor's number would get the messages written into it.
 * What holds the place can be neither read nor written, and is closed again for a traced command.
 */
static void hold_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) < 0)
			exit(STATUS_FAILED);
}

int main(int argc, char **argv)
{
	hold_standard_descriptors();
	memory_on_failure(out_of_memory);
	signals_soften_writes();
	REGISTRY_EACH(struct personality, personality, personalities) {
		if (argc > 0 && !strcmp(basename(argv[0]), personality->name)) {
			message_set_program(personality->name);
			return personality->main(argc, argv);
		}
	}
	if (argc < 2 || (argc == 2 && asks_for_help(argv[1]))) {
		help_print_commands("", argc < 2);
		return argc < 2 ? STATUS_USAGE : STATUS_DONE;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		puts("ktrail " KTRAIL_VERSION);
		return STATUS_DONE;
	}
	bool help = asks_for_help(argv[1]);

	return dispatch(argv + 1 + help, help);
}

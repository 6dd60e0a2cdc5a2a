/* Options in the old style of ktracer and ktracedump: single letters, whose order matters. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/vector.h"

/* Keys from here on are for options with only a long name. */
#define LETTER_NONE 256

/* A table ends in a row without a key. */
struct letter_option {
	int key;
	const char *long_name; /* or NULL */
	const char *value;     /* what help calls it, or NULL if it takes none */
	const char *help;
	const char *heading; /* that help puts above this row, or NULL */
};

struct given_option {
	int key;
	const char *value;
};

struct given_options {
	VECTOR(struct given_option) all; /* as on the command line */
	struct words operands;
};

int letter_options_parse(const struct letter_option *options, int argc, char **argv,
			 struct given_options *given, struct error *err);
void letter_options_help(const struct letter_option *options, const char *usage, FILE *to);

/* NULL if it was not given. */
const struct given_option *given_last(const struct given_options *given, int key);
void given_options_free(struct given_options *given);

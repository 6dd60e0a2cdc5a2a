/* The formats of `ktrail export`, each in a file of its own. */
#pragma once

#include "cli/reading.h"

struct export_format {
	const char *name; /* for --to */
	const char *about;
	bool binary; /* not for a terminal */
	/* Options of its own, or NULL. Formats that share their rows share the values. */
	const struct option_row *rows;
	size_t options_size;
	/* States its subscription, opens its output and reads to the end. Returns 0 or -1. */
	int (*run)(struct reading *reading, const void *options, struct error *err);
};

/* Each format does REGISTER(export_formats, its_format). */

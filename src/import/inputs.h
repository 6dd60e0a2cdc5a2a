/* Finds the files of a recording among what the user named: files, folders and archives. */
#pragma once

#include "base/input.h"

struct inputs {
	struct input **items;
	size_t count, capacity;
};

/* "-" is standard input. */
int inputs_add_path(struct inputs *inputs, const char *path, struct error *err);
/* Takes the input over, and adds it, or what it unpacks to. */
int inputs_add(struct inputs *inputs, struct input *in, struct error *err);
void inputs_free(struct inputs *inputs);

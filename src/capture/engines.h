/* Chooses among the engines that this build has. */
#pragma once

#include "capture/engine.h"

#define ENGINES_MAX 4

/*
 * Lists the engines with the one for the built-in events first: the one named, or else the best
 * that is available. Returns how many there are, or -1.
 */
int engines_choose(struct trace *trace, const char *name, const struct engine_ops **chosen,
		   struct error *err);

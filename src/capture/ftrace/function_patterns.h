/*
 * Chooses functions by pattern: a name, a glob, /regex/, any of these after "MODULE:", or an
 * address. A name stands for all its copies and for the compiler's clones, such as name.isra.0.
 */
#pragma once

#include "capture/ftrace/functions.h"

enum choice {
	CHOICE_ADD,
	CHOICE_TRY,  /* adds it, and takes no trouble to explain a failure */
	CHOICE_STOP, /* adds it, as one that ends the tracing */
	CHOICE_REMOVE,
};

/* A pattern that matches nothing is an error, which gives the reason and near matches. */
int functions_choose(struct function_list *list, const char *text, enum choice choice,
		     struct error *err);
/* Adds comma-separated patterns, then removes those that begin with '!'. */
int functions_choose_words(struct function_list *list, const struct words *words,
			   struct error *err);

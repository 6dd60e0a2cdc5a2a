/*
 * Pairs the rows of two answers to one question, by name.
 *
 * Some names are made up anew for each run: /proc/812/stat, /tmp/ccZ3kq1A.s, 10.0.0.7:51234. So the
 * parts of a name that the other trace does not know become `*`, and rows that then look alike on
 * both sides are added up and paired under that pattern.
 */
#pragma once

#include "answers/answer.h"

/* Text is a string_id of the later trace. A side that lacks the row has zeros. */
struct pair {
	const struct answer *answer; /* the later one */
	struct answer_row *before, *after;
};

struct pairs {
	VECTOR(struct pair) all;
};

/* The caller frees each pair's rows, and the vector. */
struct pairs pairs_match(const struct answer *before, const struct answer *after);

/* Whether a column is part of what a row is called in both traces. */
bool column_names_row(const struct column *column);
/* Whether it is a measure that is compared. */
bool column_is_compared(const struct column *column);

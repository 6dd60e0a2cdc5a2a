/*
 * The names in a trace (tasks, paths, calls, symbols), each held once. Equal names have equal
 * ids, and ids are small, so consumers compare and index by them.
 */
#pragma once

#include <string.h>

#include "base/vector.h"

typedef uint32_t string_id;

#define STRING_EMPTY 0
#define STRING_LENGTH_MAX (1 << 16) /* longer text is cut */
#define STRING_SLACK 16             /* readable bytes after the end, for copying by words */

struct string {
	char *text; /* ends in a NUL, but may hold others; it never moves */
	uint32_t hash;
	unsigned length : 24;
	unsigned plain : 1; /* needs no escaping in any format */
	unsigned kept : 1;
	unsigned unlisted : 1;
};

struct names {
	VECTOR(struct string) all;
	VECTOR(string_id) unused;
	string_id *table; /* id + 1, by hash */
	size_t table_size, bytes, longest;
};

void names_init(struct names *names);
void names_free(struct names *names);
string_id names_add(struct names *names, const char *text, size_t length);
/* A name with an id of its own, which names_add never gives for the same text. */
string_id names_add_unlisted(struct names *names, const char *text, size_t length);
/* Frees every string that was not marked as kept since the last sweep. */
void names_sweep(struct names *names);

static inline const struct string *names_get(const struct names *names, string_id id)
{
	return &names->all.items[id];
}

/*
 * For a table that a query searches again and again, as the inner one of a join: a copy of the
 * columns in use, with an index for the plan's terms. SQLite makes no such index on a virtual table
 * by itself. The copy is a temporary database, which goes to disk once it outgrows its cache.
 */
#pragma once

#include "sql/plan.h"

struct lookup *lookup_create(struct dataset *dataset, const struct plan *plan, struct error *err);
void lookup_destroy(struct lookup *lookup);

/* Begins a search, with one argument for each of the plan's terms. It may find too many rows. */
int lookup_search(struct lookup *lookup, sqlite3_value **arguments, struct error *err);
/* Moves to the next row, or the first. Returns 1, or 0 at the end, or -1. */
int lookup_next(struct lookup *lookup, struct error *err);
sqlite3_value *lookup_value(struct lookup *lookup, int column);
/* The row's place in a scan of the whole table, from 1. */
int64_t lookup_rowid(struct lookup *lookup);

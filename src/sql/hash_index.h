/*
 * For the inner table of a join on equalities: the columns in use, in memory, in a hash table by
 * the plan's terms. It is several times faster than a lookup, which serves every other case.
 */
#pragma once

#include "sql/plan.h"

/* Returns 1, or 0 if the plan does not suit or the table is too large, or -1. */
int hash_index_create(struct dataset *dataset, const struct plan *plan, struct hash_index **made,
		      struct error *err);
void hash_index_destroy(struct hash_index *index);

/* Begins a search, with one argument for each of the plan's terms. It may find too many rows. */
void hash_index_search(struct hash_index *index, sqlite3_value **arguments);
/* Moves to the next row, or the first, in the table's order. Returns false at the end. */
bool hash_index_next(struct hash_index *index);
/* Text lives as long as the index. */
struct cell hash_index_cell(const struct hash_index *index, int column);
/* The row's place in a scan of the whole table, from 1. */
int64_t hash_index_rowid(const struct hash_index *index);

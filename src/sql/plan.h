/* How one mention of a table in a query is read: what SQLite's planner was promised. */
#pragma once

#include <sqlite3.h>

#include "dataset/scan.h"

#define PLAN_TERMS_MAX 16
#define PLAN_KEYS_MAX 6

/* A comparison of a column with a value, which comes as an argument of each search. */
struct term {
	int column;
	unsigned char op; /* SQLITE_INDEX_CONSTRAINT_ */
};

struct plan {
	const struct data_table *table;
	uint64_t columns; /* as in a scan_request */
	struct term terms[PLAN_TERMS_MAX];
	int term_count;
	int range_column;                   /* the one that an index should end in, or -1 */
	bool ordered, descending;           /* by the range column */
	int keys[PLAN_KEYS_MAX], key_count; /* the columns that rows come grouped by */

	/* What running it has made, which lives until the statement ends. */
	unsigned searches;
	VECTOR(struct scan *) scans;
	struct hash_index *hash_index;
	struct lookup *lookup;
	struct grouping *grouping;
};

/* Chooses among the constraints on offer, and tells SQLite of the choice and its cost. */
struct plan *plan_choose(const struct data_table *table, sqlite3_index_info *info);
void plan_destroy(struct plan *plan);

/* The request for one search: its window is what the terms on `time` allow. */
struct scan_request plan_request(const struct plan *plan, sqlite3_value **arguments);

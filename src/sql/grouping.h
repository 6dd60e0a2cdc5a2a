/*
 * A table's rows in the order of a GROUP BY. SQLite would sort them, which is most of such a
 * query's time. Names and tasks are few, so dealing rows out to their groups is much faster.
 */
#pragma once

#include "sql/plan.h"

/* Whether rows can be grouped by this column. */
bool grouping_takes_key(const struct data_table *table, int column);
/* Whether these columns of all rows can be held in memory. */
bool grouping_takes_columns(const struct data_table *table, uint64_t columns);

/* Reads the scan to its end. The scan must outlive the grouping. */
struct grouping *grouping_create(const struct plan *plan, struct scan *scan, struct error *err);
void grouping_destroy(struct grouping *grouping);

void grouping_rewind(struct grouping *grouping);
/* Moves to the next row, or the first. Returns false at the end. */
bool grouping_next(struct grouping *grouping);
struct cell grouping_cell(const struct grouping *grouping, int column);
/* The row's place in the scan, from 1. */
int64_t grouping_rowid(const struct grouping *grouping);

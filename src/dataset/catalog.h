/* The two tables that sum up a whole trace, `tasks` and `trace_info`. One pass makes both. */
#pragma once

#include "dataset/dataset.h"

#define CATALOG_COLUMNS_MAX 16
#define TRACE_ID_LENGTH 32

/* Adds the columns to a table whose content is CONTENT_TASKS or CONTENT_INFO. */
void catalog_describe(struct data_table *table);
/* Whether any of these columns, a bit for each, has a value only after catalog_take. */
bool catalog_needed(enum table_content content, uint64_t columns);
/* Sets dataset->catalog, unless that has been done. */
int catalog_take(struct dataset *dataset, struct error *err);
void catalog_destroy(struct catalog *catalog);

/* Fills in one row's cells. Returns false if there is no such row. */
bool catalog_row(const struct dataset *dataset, enum table_content content, size_t row,
		 struct cell *cells);
/* In hexadecimal: the same whenever the same events are selected from the same recording. */
const char *catalog_trace_id(const struct catalog *catalog);

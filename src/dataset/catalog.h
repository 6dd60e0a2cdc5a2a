/* The two tables that sum up a whole trace, `tasks` and `trace_info`. One pass makes both. */
#pragma once

#include "dataset/dataset.h"

#define CENSUS_COLUMNS_MAX 16
#define TRACE_ID_LENGTH 32

/* Adds the columns to a table whose content is CONTENT_TASKS or CONTENT_INFO. */
void census_describe(struct data_table *table);
/* Whether any of these columns, a bit for each, has a value only after census_take. */
bool census_needed(enum table_content content, uint64_t columns);
/* Sets dataset->census, unless that has been done. */
int census_take(struct dataset *dataset, struct error *err);
void census_destroy(struct census *census);

/* Fills in one row's cells. Returns false if there is no such row. */
bool census_row(const struct dataset *dataset, enum table_content content, size_t row,
		struct cell *cells);
/* In hexadecimal: the same whenever the same events are selected from the same recording. */
const char *census_trace_id(const struct census *census);

/* Walks the rows of one of a dataset's tables. */
#pragma once

#include "dataset/catalog.h"
#include "dataset/pass.h"

struct scan_request {
	const struct data_table *table;
	/* A bit for each column that will be read. The last bit stands for the rest too. */
	uint64_t columns;
	/* Only rows with a time from `first` to `last`, if the table has times. */
	int64_t first, last;
};

struct scan {
	struct dataset *dataset;
	struct scan_request request;
	uint64_t rows; /* so far, with the current one */

	struct pass *pass; /* NULL for the catalog's tables */
	struct batch *batch;
	uint32_t event;
	struct cell cells[CATALOG_COLUMNS_MAX];
};

struct scan *scan_open(struct dataset *dataset, const struct scan_request *request,
		       struct error *err);
void scan_close(struct scan *scan);
DEFINE_AUTO(scan_close, struct scan)

/* Moves to the next row, or the first. Returns 1, or 0 at the end, or -1. */
int scan_next(struct scan *scan, struct error *err);

static inline bool scan_reads(const struct scan_request *request, size_t column)
{
	return request->columns & BIT(MIN(column, 63));
}

/* Text lives as long as the scan, unless the column is fleeting. */
static inline struct cell scan_cell(struct scan *scan, unsigned column)
{
	if (!scan->pass)
		return scan->cells[column];
	int key = data_table_key(scan->request.table, column);

	if (key >= 0)
		return pass_key(scan->pass, scan->batch, scan->event, (enum common_key)key);
	return pass_field(scan->pass, scan->batch, batch_row(scan->batch, scan->event),
			  column - COMMON_KEYS,
			  scan->request.table->type->fields[column - COMMON_KEYS].kind);
}

/* Whether a column's text is good only until the next row. */
static inline bool scan_is_fleeting(const struct scan *scan, unsigned column)
{
	return scan->pass && kind_is_blob(data_table_kind(scan->request.table, column));
}

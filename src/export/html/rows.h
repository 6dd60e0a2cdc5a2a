/*
 * The page's data is rows of JSON, as `--format json` prints them, each with its `section`. The
 * page's scripts do the rest.
 */
#pragma once

#include "answers/answer.h"
#include "export/html/axis.h"
#include "render/table.h"

/* Set `table`, in FORMAT_JSON, and what it writes to, and zero the rest. */
struct page_rows {
	struct table *table;
	struct buffer *out;
	struct buffer json; /* behind the last cell_series */
};

/* One row; the rest are its cells. */
#define PAGE_ROW(rows, name, columns, ...)                                                         \
	page_row(rows, &(struct layout){ name, LAYOUT_COLUMNS(columns) },                          \
		 (const struct cell[ARRAY_COUNT(columns)]){ __VA_ARGS__ })

void page_row(struct page_rows *rows, const struct layout *layout, const struct cell *cells);
/* For a COLUMN_JSON, at most once in a row. A series that never began is an empty array. */
struct cell cell_series(struct page_rows *rows, const struct axis *axis, series_id series);
/* A row in the section `heat` for each band that was used. */
void page_heat(struct page_rows *rows, const struct axis *axis, const struct heat *heat,
	       struct cell device);
void page_answer_row(struct page_rows *rows, const char *section, const struct answer *answer,
		     size_t index);

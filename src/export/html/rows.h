/*
 * The page's data is rows of JSON, as `--format json` prints them, each with its `section`. The
 * page's scripts do the rest.
 */
#pragma once

#include "export/html/timeline.h"
#include "render/table.h"

/* These limits keep the page under 2 MB. */
#define PAGE_TABLE_ROWS 500
#define PAGE_PATH_BYTES (150 << 10) /* of one table's paths together */

/* Set `table`, in FORMAT_JSON, and zero the rest. */
struct page_rows {
	struct table *table;
	struct buffer json; /* behind the last cell_series */
};

/* One row; the rest are its cells. */
#define PAGE_ROW(rows, name, columns, ...)                                                         \
	page_row(rows, &(struct layout){ name, LAYOUT_COLUMNS(columns) },                          \
		 (const struct cell[ARRAY_COUNT(columns)]){ __VA_ARGS__ })

void page_row(struct page_rows *rows, const struct layout *layout, const struct cell *cells);
/* For a COLUMN_JSON, at most once in a row. A series that never began is an empty array. */
struct cell cell_series(struct page_rows *rows, const struct timeline *timeline, series_id series);
/* A row in the section `heat` for each band that was used. */
void page_heat(struct page_rows *rows, const struct timeline *timeline, const struct heat *heat,
	       struct cell device);
/* Whether a table that has `*bytes` of paths has room for this one, which is then counted. */
bool page_path_fits(const struct trace *trace, string_id path, size_t *bytes);
/* Says how many rows a section had before it was cut to size. */
void page_total(struct page_rows *rows, const char *section, size_t count);

/* Writes the rows that several parts of the page have in common. */
#include "export/html/rows.h"

#include "base/escape.h"

static const struct column heat_columns[] = {
	{ "device", FIELD_DEVICE }, /* null for system calls */
	{ "from", FIELD_DURATION },
	{ "to", FIELD_DURATION },
	{ "values", FIELD_TEXT, COLUMN_JSON },
};

static const struct column total_columns[] = { { "of", FIELD_STRING }, { "count", FIELD_UINT } };

void page_row(struct page_rows *rows, const struct layout *layout, const struct cell *cells)
{
	table_begin(rows->table, layout);
	table_row(rows->table, cells);
	table_end(rows->table);
}

struct cell cell_series(struct page_rows *rows, const struct timeline *timeline, series_id series)
{
	static const struct series empty;

	rows->json.size = 0;
	series_write(&rows->json, series ? &timeline->all.items[series] : &empty);
	return cell_string(buffer_string(&rows->json));
}

void page_heat(struct page_rows *rows, const struct timeline *timeline, const struct heat *heat,
	       struct cell device)
{
	for (unsigned band = 0; band < HEAT_BANDS; band++)
		if (heat->bands[band])
			PAGE_ROW(rows, "heat", heat_columns, device,
				 cell_number(heat_band_start(band)),
				 cell_number(MIN(heat_band_start(band + 1) - 1, INT64_MAX - 1) + 1),
				 cell_series(rows, timeline, heat->bands[band]));
}

bool page_path_fits(const struct trace *trace, string_id path, size_t *bytes)
{
	const struct string *text = trace_string(trace, path);
	AUTO_VALUE(buffer_free) struct buffer json = { 0 };

	escape_json(&json, text->text, text->length);
	*bytes += json.size;
	return *bytes <= PAGE_PATH_BYTES;
}

void page_total(struct page_rows *rows, const char *section, size_t count)
{
	PAGE_ROW(rows, "totals", total_columns, cell_string(section), cell_number(count));
}

/* Writes the rows that several parts of the page have in common. */
#include "export/html/rows.h"

static const struct column heat_columns[] = {
	{ "device", FIELD_DEVICE }, /* null for system calls */
	{ "from", FIELD_DURATION },
	{ "to", FIELD_DURATION },
	{ "values", FIELD_TEXT, COLUMN_JSON },
};

void page_row(struct page_rows *rows, const struct layout *layout, const struct cell *cells)
{
	table_begin(rows->table, layout);
	table_row(rows->table, cells);
	table_end(rows->table);
}

struct cell cell_series(struct page_rows *rows, const struct axis *axis, series_id series)
{
	static const struct series empty;

	rows->json.size = 0;
	series_write(&rows->json, series ? &axis->all.items[series] : &empty);
	return cell_string(buffer_string(&rows->json));
}

void page_heat(struct page_rows *rows, const struct axis *axis, const struct heat *heat,
	       struct cell device)
{
	for (unsigned band = 0; band < HEAT_BANDS; band++)
		if (heat->bands[band])
			PAGE_ROW(rows, "heat", heat_columns, device,
				 cell_number(heat_band_start(band)),
				 cell_number(MIN(heat_band_start(band + 1) - 1, INT64_MAX - 1) + 1),
				 cell_series(rows, axis, heat->bands[band]));
}

void page_answer_row(struct page_rows *rows, const char *section, const struct answer *answer,
		     size_t index)
{
	struct cell cells[ANSWER_COLUMNS_MAX];

	for (size_t i = 0; i < answer->layout.count; i++)
		cells[i] = answer_cell(answer, answer->rows.items[index], i);
	page_row(rows, &(struct layout){ section, NULL, answer->columns, answer->layout.count },
		 cells);
}

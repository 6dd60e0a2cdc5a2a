/* Lays tables out. */
#include "render/table.h"

#include <ctype.h>

#include "base/escape.h"
#include "base/units.h"
#include "event/codes.h"

/* A longer table is aligned in stretches, so that memory stays bounded. */
#define HELD_ROWS_MAX 4096

struct held_cell {
	size_t end, width;
	bool alarming;
};

struct table {
	struct buffer *out;
	struct style style; /* without colour, which would upset the widths */
	bool colour;
	const struct layout *layout;

	struct words csv_keys;
	bool csv_headed;

	struct buffer held_text;
	VECTOR(struct held_cell) held;
	VECTOR(size_t) widths;
	size_t held_rows;
	bool heading_held, any_printed;
};

struct table *table_create(struct buffer *out, const struct style *style)
{
	struct table *table = NEW(struct table);

	table->out = out;
	table->style = *style;
	table->style.colour = false;
	table->colour = style->colour;
	return table;
}

void table_destroy(struct table *table)
{
	words_free(&table->csv_keys);
	buffer_free(&table->held_text);
	VECTOR_FREE(table->held);
	VECTOR_FREE(table->widths);
	free(table);
}

static bool is_shown(const struct table *table, const struct column *column)
{
	bool text = table->style.format == FORMAT_TEXT;

	return !(column->flags & (text ? COLUMN_DATA_ONLY | COLUMN_JSON : COLUMN_TEXT_ONLY));
}

static bool is_textual(const struct column *column)
{
	return column_is_text(column) && !(column->flags & COLUMN_NUMERAL);
}

static void add_cell(const struct table *table, struct buffer *out, const struct column *column,
		     const struct cell *cell)
{
	enum format format = table->style.format;
	char *at = buffer_reserve(out, NUMBER_ROOM);

	if (!cell->present)
		buffer_add_string(out, format == FORMAT_JSON   ? "null"
				       : format == FORMAT_TEXT ? "-"
							       : "");
	else if (column->flags & COLUMN_NUMERAL ||
		 (column->flags & COLUMN_JSON && format == FORMAT_JSON))
		buffer_add(out, cell->text.data, cell->text.length);
	else if (column->flags & COLUMN_JSON)
		escape_csv_json(out, cell->text.data, cell->text.length);
	else if (is_textual(column))
		add_text(out, &table->style, column->kind, cell->text, true);
	else if (format == FORMAT_TEXT && column->kind == FIELD_SIZE)
		buffer_commit(out, put_size(at, cell->number));
	else if (format == FORMAT_TEXT && column->flags & COLUMN_COUNT)
		buffer_commit(out, put_count(at, cell->number));
	else
		buffer_commit(out, put_number(at, &table->style, column->kind, cell->number));
}

void table_announce_key(struct table *table, const char *key)
{
	for (size_t i = 0; i < table->csv_keys.count; i++)
		if (!strcmp(table->csv_keys.items[i], key))
			return;
	*VECTOR_ADD(table->csv_keys) = key;
}

void table_announce(struct table *table, const struct layout *layout)
{
	if (layout->section)
		table_announce_key(table, "section");
	for (unsigned late = 0; late <= COLUMN_LATE; late += COLUMN_LATE)
		for (size_t i = 0; i < layout->count; i++)
			if (is_shown(table, &layout->columns[i]) &&
			    (layout->columns[i].flags & COLUMN_LATE) == late)
				table_announce_key(table, layout->columns[i].key);
}

/* Ends the cell that has been written to `held_text`. */
static void hold_cell(struct table *table, size_t column, bool alarming)
{
	size_t start = table->held.count ? table->held.items[table->held.count - 1].end : 0;
	size_t width =
		text_width(buffer_string(&table->held_text) + start, table->held_text.size - start);
	size_t *widest = VECTOR_AT(table->widths, column);

	*VECTOR_ADD(table->held) = (struct held_cell){ table->held_text.size, width, alarming };
	*widest = MAX(*widest, width);
}

static void hold_heading(struct table *table)
{
	for (size_t i = 0; i < table->layout->count; i++) {
		const struct column *column = &table->layout->columns[i];

		if (column->title)
			buffer_add_string(&table->held_text, column->title);
		for (const char *key = column->key; !column->title && *key; key++)
			buffer_add_char(&table->held_text, (char)toupper(*key == '_' ? ' ' : *key));
		hold_cell(table, i, false);
	}
	table->heading_held = true;
	table->held_rows = 1;
}

void table_begin(struct table *table, const struct layout *layout)
{
	table->layout = layout;
	if (table->style.format == FORMAT_CSV && !table->csv_headed) {
		table_announce(table, layout);
		for (size_t i = 0; i < table->csv_keys.count; i++) {
			buffer_add_string(table->out, i ? "," : "");
			escape_csv(table->out, table->csv_keys.items[i],
				   strlen(table->csv_keys.items[i]));
		}
		buffer_add_char(table->out, '\n');
		table->csv_headed = true;
	}
	if (table->style.format != FORMAT_TEXT)
		return;
	if (table->any_printed)
		buffer_add_char(table->out, '\n');
	if (layout->title)
		buffer_printf(table->out, "%s%s%s\n", table->colour ? COLOUR_BOLD : "",
			      layout->title, table->colour ? COLOUR_RESET : "");
	table->widths.count = 0;
	hold_heading(table);
}

static void print_held_row(struct table *table, size_t row)
{
	const struct layout *layout = table->layout;
	bool heading = !row && table->heading_held;
	size_t gap = 0;

	for (size_t i = 0; i < layout->count; i++) {
		const struct held_cell *cell = &table->held.items[row * layout->count + i];
		size_t start = cell == table->held.items ? 0 : cell[-1].end;
		size_t slack = table->widths.items[i] - cell->width;
		bool left = is_textual(&layout->columns[i]);
		bool coloured = table->colour && (heading || cell->alarming);

		if (!is_shown(table, &layout->columns[i]))
			continue;
		if (cell->end > start) {
			buffer_add_repeated(table->out, ' ', gap + (left ? 0 : slack));
			buffer_add_string(table->out, !coloured ? ""
						      : heading ? COLOUR_DIM
								: COLOUR_RED);
			buffer_add(table->out, table->held_text.data + start, cell->end - start);
			buffer_add_string(table->out, coloured ? COLOUR_RESET : "");
			gap = 2 + (left ? slack : 0);
		} else {
			gap += 2 + slack;
		}
	}
	buffer_add_char(table->out, '\n');
}

void table_end(struct table *table)
{
	for (size_t row = 0; row < table->held_rows; row++)
		print_held_row(table, row);
	table->held_rows = table->held.count = table->held_text.size = 0;
	table->heading_held = false;
	table->any_printed = true;
}

static void text_row(struct table *table, const struct cell *cells)
{
	for (size_t i = 0; i < table->layout->count; i++) {
		const struct column *column = &table->layout->columns[i];

		if (is_shown(table, column))
			add_cell(table, &table->held_text, column, &cells[i]);
		hold_cell(table, i,
			  column->kind == FIELD_RESULT && cells[i].present &&
				  result_is_error(cells[i].number));
	}
	if (++table->held_rows == HELD_ROWS_MAX)
		table_end(table);
}

static void json_row(struct table *table, const struct cell *cells)
{
	const struct layout *layout = table->layout;
	char separator = '{';

	if (layout->section) {
		buffer_printf(table->out, "{\"section\":\"%s\"", layout->section);
		separator = ',';
	}
	for (size_t i = 0; i < layout->count; i++) {
		if (!is_shown(table, &layout->columns[i]))
			continue;
		buffer_add_char(table->out, separator);
		escape_json(table->out, layout->columns[i].key, strlen(layout->columns[i].key));
		buffer_add_char(table->out, ':');
		add_cell(table, table->out, &layout->columns[i], &cells[i]);
		separator = ',';
	}
	buffer_add_string(table->out, "}\n");
}

static void csv_row(struct table *table, const struct cell *cells)
{
	const struct layout *layout = table->layout;

	for (size_t place = 0; place < table->csv_keys.count; place++) {
		const char *key = table->csv_keys.items[place];

		if (place)
			buffer_add_char(table->out, ',');
		else if (layout->section)
			buffer_add_string(table->out, layout->section);
		for (size_t i = 0; i < layout->count; i++) {
			const struct column *column = &layout->columns[i];

			if (is_shown(table, column) && !strcmp(column->key, key))
				add_cell(table, table->out, column, &cells[i]);
		}
	}
	buffer_add_char(table->out, '\n');
}

void table_row(struct table *table, const struct cell *cells)
{
	if (table->style.format == FORMAT_TEXT)
		text_row(table, cells);
	else if (table->style.format == FORMAT_JSON)
		json_row(table, cells);
	else
		csv_row(table, cells);
}

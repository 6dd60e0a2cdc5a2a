/* Turns SQLite's values into cells. A value has a type there, and a column has none. */
#include "sql/answer.h"

#include <math.h>
#include <stdio.h>

#include "base/escape.h"
#include "dataset/sqlite_rows.h"

#define REAL_ROOM 32

struct answer {
	struct layout layout;
	struct column *columns;
	struct cell *cells;
	char (*reals)[REAL_ROOM];
	VECTOR(char *) texts;
};

static void answer_free(struct answer *answer)
{
	for (size_t i = 0; i < answer->texts.count; i++)
		free(answer->texts.items[i]);
	VECTOR_FREE(answer->texts);
	free(answer->columns);
	free(answer->cells);
	free(answer->reals);
}

static bool key_is_taken(const struct answer *answer, const char *key)
{
	for (size_t i = 0; i < answer->layout.count; i++)
		if (!strcmp(answer->columns[i].key, key))
			return true;
	return false;
}

/* A join repeats names, and a JSON object cannot: the second `time` is `time:1`, as in SQLite. */
static void add_column(struct answer *answer, const char *name)
{
	struct buffer title = { 0 };
	char *key = memory_copy_string(name);

	for (unsigned repeat = 1; key_is_taken(answer, key); repeat++) {
		free(key);
		key = memory_format("%s:%u", name, repeat);
	}
	escape_text(&title, name, strlen(name));
	*VECTOR_ADD(answer->texts) = key;
	*VECTOR_ADD(answer->texts) = buffer_string(&title);
	answer->columns[answer->layout.count++] = (struct column){ key, FIELD_TEXT, 0, title.data };
}

/* Data gets as many digits as read back to the same number. */
static struct cell real_cell(char *room, double real, enum format format)
{
	if (isinf(real))
		return cell_string(real < 0 ? "-9e999" : "9e999");
	snprintf(room, REAL_ROOM, "%.15g", real);
	if (format != FORMAT_TEXT && strtod(room, NULL) != real)
		snprintf(room, REAL_ROOM, "%.17g", real);
	if (!strpbrk(room, ".e"))
		memcpy(room + strlen(room), ".0", 3);
	return cell_string(room);
}

static void take_value(struct answer *answer, sqlite3_stmt *statement, int i, enum format format)
{
	int type = sqlite3_column_type(statement, i);
	struct column *column = &answer->columns[i];
	struct cell *cell = &answer->cells[i];

	*cell = (struct cell){ type != SQLITE_NULL };
	if (type == SQLITE_NULL)
		return;
	column->kind = type == SQLITE_INTEGER ? FIELD_INT
		       : type == SQLITE_BLOB  ? FIELD_BYTES
					      : FIELD_TEXT;
	column->flags = type == SQLITE_FLOAT ? COLUMN_NUMERAL : 0;
	if (type == SQLITE_INTEGER) {
		cell->number = (uint64_t)sqlite3_column_int64(statement, i);
	} else if (type == SQLITE_FLOAT) {
		*cell = real_cell(answer->reals[i], sqlite3_column_double(statement, i), format);
	} else {
		const char *data = sqlite3_column_blob(statement, i);

		cell->text = (struct text){ data ? data : "",
					    (size_t)sqlite3_column_bytes(statement, i) };
	}
}

int answer_write(sqlite3_stmt *statement, struct output *out, const struct style *style,
		 struct error *err)
{
	int status = sqlite3_step(statement), count = sqlite3_column_count(statement);

	if (status != SQLITE_ROW && status != SQLITE_DONE)
		return sqlite_error(sqlite3_db_handle(statement), err);
	if (!count)
		return 0;
	AUTO_VALUE(answer_free) struct answer answer = { 0 };
	AUTO(table_destroy) struct table *table = table_create(&out->buffer, style);

	answer.layout.columns = answer.columns = NEW_ARRAY(struct column, count);
	answer.cells = NEW_ARRAY(struct cell, count);
	answer.reals = memory_new(count, REAL_ROOM);
	for (int i = 0; i < count; i++)
		add_column(&answer, sqlite3_column_name(statement, i));
	table_begin(table, &answer.layout);
	for (; status == SQLITE_ROW; status = sqlite3_step(statement)) {
		for (int i = 0; i < count; i++)
			take_value(&answer, statement, i, style->format);
		table_row(table, answer.cells);
		if (output_step(out, err) < 0)
			return -1;
	}
	if (status != SQLITE_DONE)
		return sqlite_error(sqlite3_db_handle(statement), err);
	table_end(table);
	return output_flush(out, err);
}

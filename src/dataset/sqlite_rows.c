/* Creates SQLite tables and binds cells. */
#include "dataset/sqlite_rows.h"

struct sqlite_rows {
	const struct db_table *table;
	sqlite3_stmt *insert;
	struct cell bound[]; /* a parameter keeps its value, which most rows repeat */
};

int sqlite_error(sqlite3 *db, struct error *err)
{
	int code = sqlite3_errcode(db), cause = sqlite3_system_errno(db);

	error_set(err, "%s", sqlite3_errmsg(db));
	if (cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
		error_append(err, " (%s)", strerror(cause));
	return -1;
}

int sqlite_execute(sqlite3 *db, const char *sql, struct error *err)
{
	return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : sqlite_error(db, err);
}

int sqlite_connect(const char *path, const char *setup, sqlite3 **db, struct error *err)
{
	static bool configured;

	/* Counting memory takes a lock for each allocation. */
	if (!configured)
		sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	configured = true;
	if (sqlite3_open_v2(path, db,
			    SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL))
		return sqlite_error(*db, err);
	return sqlite_execute(*db, setup, err);
}

struct sqlite_rows *sqlite_rows_begin(sqlite3 *db, const struct db_table *table, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer sql = { 0 };
	sqlite3_stmt *insert;

	buffer_add_string(&sql, "CREATE TABLE ");
	db_describe(&sql, table->name, table, '"', db_sqlite_types);
	if (sqlite_execute(db, buffer_string(&sql), err) < 0)
		return NULL;
	sql.size = 0;
	buffer_add_string(&sql, "INSERT INTO ");
	db_quote(&sql, table->name, '"');
	for (size_t i = 0; i < table->columns.count; i++)
		buffer_add_string(&sql, i ? ", ?" : " VALUES (?");
	buffer_add_char(&sql, ')');
	if (sqlite3_prepare_v2(db, buffer_string(&sql), -1, &insert, NULL) != SQLITE_OK) {
		sqlite_error(db, err);
		return NULL;
	}
	struct sqlite_rows *rows =
		memory_new(1, sizeof(*rows) + table->columns.count * sizeof(*rows->bound));

	rows->table = table;
	rows->insert = insert;
	return rows;
}

void sqlite_rows_end(struct sqlite_rows *rows)
{
	if (rows)
		sqlite3_finalize(rows->insert);
	free(rows);
}

/* Text is bound by its address, and read only when the row is stored. */
static bool is_same(const struct cell *one, const struct cell *other)
{
	return one->present == other->present && one->number == other->number &&
	       one->text.data == other->text.data && one->text.length == other->text.length;
}

static void bind_cell(sqlite3_stmt *insert, int place, enum db_type type, const struct cell *cell)
{
	if (!cell->present)
		sqlite3_bind_null(insert, place);
	else if (type == DB_INTEGER)
		sqlite3_bind_int64(insert, place, (int64_t)cell->number);
	else if (type == DB_TEXT)
		sqlite3_bind_text(insert, place, cell->text.data, (int)cell->text.length,
				  SQLITE_STATIC);
	else
		sqlite3_bind_blob(insert, place, cell->text.data, (int)cell->text.length,
				  SQLITE_STATIC);
}

int sqlite_rows_add(struct sqlite_rows *rows, const struct cell *cells, struct error *err)
{
	for (size_t i = 0; i < rows->table->columns.count; i++) {
		if (is_same(&cells[i], &rows->bound[i]))
			continue;
		bind_cell(rows->insert, (int)i + 1, rows->table->columns.items[i].type, &cells[i]);
		rows->bound[i] = cells[i];
	}
	sqlite3_step(rows->insert);
	if (sqlite3_reset(rows->insert) != SQLITE_OK)
		return sqlite_error(sqlite3_db_handle(rows->insert), err);
	return 0;
}

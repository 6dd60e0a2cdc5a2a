/* Creates SQLite tables and binds cells. */
#include "dataset/sqlite_rows.h"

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

sqlite3_stmt *sqlite_rows_begin(sqlite3 *db, const struct db_table *table, struct error *err)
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
	if (sqlite3_prepare_v2(db, buffer_string(&sql), -1, &insert, NULL) != SQLITE_OK)
		sqlite_error(db, err);
	return insert;
}

int sqlite_rows_add(sqlite3_stmt *insert, const struct db_table *table, const struct cell *cells,
		    struct error *err)
{
	for (int i = 0; i < (int)table->columns.count; i++) {
		enum db_type type = table->columns.items[i].type;
		struct text text = cells[i].text;

		if (!cells[i].present)
			sqlite3_bind_null(insert, i + 1);
		else if (type == DB_INTEGER)
			sqlite3_bind_int64(insert, i + 1, (int64_t)cells[i].number);
		else if (type == DB_TEXT)
			sqlite3_bind_text(insert, i + 1, text.data, (int)text.length,
					  SQLITE_STATIC);
		else
			sqlite3_bind_blob(insert, i + 1, text.data, (int)text.length,
					  SQLITE_STATIC);
	}
	sqlite3_step(insert);
	return sqlite3_reset(insert) == SQLITE_OK ? 0
						  : sqlite_error(sqlite3_db_handle(insert), err);
}

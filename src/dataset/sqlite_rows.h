/* Puts rows into a table of an SQLite database. */
#pragma once

#include <sqlite3.h>

#include "base/error.h"
#include "dataset/schema.h"
#include "render/table.h"

/* For one thread. `*db` must be closed even after a failure. `setup` is run on it. */
int sqlite_connect(const char *path, const char *setup, sqlite3 **db, struct error *err);

/* Creates the table, and returns the statement for sqlite_rows_add; or NULL. */
sqlite3_stmt *sqlite_rows_begin(sqlite3 *db, const struct db_table *table, struct error *err);
int sqlite_rows_add(sqlite3_stmt *insert, const struct db_table *table, const struct cell *cells,
		    struct error *err);

int sqlite_execute(sqlite3 *db, const char *sql, struct error *err);
/* Sets the error to the connection's last. Returns -1. */
int sqlite_error(sqlite3 *db, struct error *err);

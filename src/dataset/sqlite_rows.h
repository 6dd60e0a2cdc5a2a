/* Puts rows into a table of an SQLite database. */
#pragma once

#include <sqlite3.h>

#include "base/error.h"
#include "dataset/schema.h"
#include "render/table.h"

/* For one thread. `*db` must be closed even after a failure. `setup` is run on it. */
int sqlite_connect(const char *path, const char *setup, sqlite3 **db, struct error *err);

/* Creates the table, or gives NULL. The schema must stay in place. */
struct sqlite_rows *sqlite_rows_begin(sqlite3 *db, const struct db_table *table, struct error *err);
int sqlite_rows_add(struct sqlite_rows *rows, const struct cell *cells, struct error *err);
/* It may be NULL. */
void sqlite_rows_end(struct sqlite_rows *rows);

int sqlite_execute(sqlite3 *db, const char *sql, struct error *err);
/* Sets the error to the connection's last. Returns -1. */
int sqlite_error(sqlite3 *db, struct error *err);

/* Shows a dataset's tables to SQLite. */
#pragma once

#include <sqlite3.h>

#include "dataset/dataset.h"

struct virtual_tables *virtual_tables_create(sqlite3 *db, struct dataset *dataset);
/* After the connection is closed. */
void virtual_tables_destroy(struct virtual_tables *tables);
/* Frees what a statement needed, once it has been finalised. */
void virtual_tables_end_statement(struct virtual_tables *tables);

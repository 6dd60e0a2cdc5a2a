/* Writes the rows of an SQL statement as a table. */
#pragma once

#include <sqlite3.h>

#include "base/output.h"
#include "render/value.h"

/* Runs the statement to its end. One without columns writes nothing. */
int answer_write(sqlite3_stmt *statement, struct output *out, const struct style *style,
		 struct error *err);

/* The functions that ktrail adds to SQL: percentile, median, errno_name and signal_name. */
#pragma once

#include <sqlite3.h>

void functions_register(sqlite3 *db);

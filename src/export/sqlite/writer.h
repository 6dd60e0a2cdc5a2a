/* Writes tables to a new SQLite file. */
#pragma once

#include "dataset/writer.h"

/* Refuses a path that exists. The file gets its name only when the writer finishes. */
struct table_writer *sqlite_file_open(const char *path, struct error *err);

/* Writes tables to a new MySQL database. */
#pragma once

#include "dataset/writer.h"
#include "export/database/mysql_connection.h"

/*
 * The database's name is the prefix and the local time as YYYYMMDDhhmmss, and replaces `name`. The
 * function is NULL in a build without database support.
 */
__attribute__((weak)) struct table_writer *
mysql_writer_open_dated(const struct mysql_address *address, const char *prefix,
			struct buffer *name, struct error *err);

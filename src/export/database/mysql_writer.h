/* Writes tables to a new MySQL database. */
#pragma once

#include "dataset/writer.h"
#include "export/database/mysql_connection.h"

/* Creates the database. If it is there already, the error's code is EEXIST. */
struct table_writer *mysql_writer_open(const struct mysql_address *address, const char *database,
				       struct error *err);

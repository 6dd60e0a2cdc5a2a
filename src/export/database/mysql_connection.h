/* A connection to a MySQL or MariaDB server, made as their command-line client makes it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* What is NULL or 0 comes from the environment, and then from the option files. */
struct mysql_address {
	const char *host, *socket, *user;
	const char *defaults_file; /* in place of the usual option files and the environment */
	uint64_t port;
};

struct mysql_connection *mysql_connection_open(const struct mysql_address *address,
					       struct error *err);
void mysql_connection_close(struct mysql_connection *connection);

/* Runs a statement that gives no rows. An error has the code EEXIST if a database is there. */
PRINTF_LIKE(3, 4)
int mysql_connection_run(struct mysql_connection *connection, struct error *err, const char *format,
			 ...);
/* Stores `(value,...),(value,...)` in a table, whose name is quoted. It is all of them or an error.
 */
int mysql_connection_store(struct mysql_connection *connection, const char *table,
			   const struct buffer *rows, uint64_t count, struct error *err);

/* Statements for a ClickHouse server, over its HTTP interface. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Without a user, ~/.netrc may give one. The password may be NULL. */
struct clickhouse_address {
	const char *url, *user, *password;
};

struct clickhouse_connection *clickhouse_connection_open(const struct clickhouse_address *address,
							 struct error *err);
void clickhouse_connection_close(struct clickhouse_connection *connection);

/* Runs a statement; `data` is an INSERT's, or NULL. Its result replaces `answer`. */
int clickhouse_connection_run(struct clickhouse_connection *connection, const char *sql,
			      const struct buffer *data, struct buffer *answer, struct error *err);

/* Whether the last statement got no answer at all. */
bool clickhouse_connection_is_broken(const struct clickhouse_connection *connection);
/* Overrides, from now on, the server's settings under which a load would lose or repeat rows. */
int clickhouse_connection_settle(struct clickhouse_connection *connection, struct error *err);

void clickhouse_where_trace(struct buffer *out, const char *host, const char *trace_id);
/* A name in backquotes, or a string in single ones. */
void clickhouse_quote(struct buffer *out, const char *text, char quote);

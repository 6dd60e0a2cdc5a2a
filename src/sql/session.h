/* An SQLite connection in which a dataset's tables can be queried. */
#pragma once

#include "base/output.h"
#include "dataset/dataset.h"

/* Borrows all three. A statement ends with an error once dataset->stop is set. */
struct session *session_open(struct dataset *dataset, struct output *out, const struct style *style,
			     struct error *err);
void session_close(struct session *session);
DEFINE_AUTO(session_close, struct session)

/* Runs any number of statements, and writes their rows. One that is wrong is a usage error. */
int session_run(struct session *session, const char *sql, struct error *err);
/* Lists the tables whose names match a glob, with their columns. */
int session_write_schema(struct session *session, const char *pattern, struct error *err);

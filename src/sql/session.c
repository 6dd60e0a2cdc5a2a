/* Prepares and runs statements, and explains those that SQLite refuses. */
#include "sql/session.h"

#include <fnmatch.h>

#include "base/suggest.h"
#include "dataset/sqlite_rows.h"
#include "sql/answer.h"
#include "sql/functions.h"
#include "sql/virtual_tables.h"

#define STEPS_BETWEEN_LOOKS 100000 /* of SQLite's virtual machine, at dataset->stop */

struct session {
	struct dataset *dataset;
	struct output *out;
	const struct style *style;
	sqlite3 *db;
	struct virtual_tables *tables;
};

static int is_stopped(void *context)
{
	const struct dataset *dataset = context;

	return dataset->stop && *dataset->stop;
}

struct session *session_open(struct dataset *dataset, struct output *out, const struct style *style,
			     struct error *err)
{
	AUTO(session_close) struct session *session = NEW(struct session);

	*session = (struct session){ dataset, out, style };
	if (sqlite_connect(":memory:", "", &session->db, err) < 0)
		return NULL;
	sqlite3_progress_handler(session->db, STEPS_BETWEEN_LOOKS, is_stopped, dataset);
	functions_register(session->db);
	session->tables = virtual_tables_create(session->db, dataset);
	return TAKE(session);
}

void session_close(struct session *session)
{
	sqlite3_close(session->db);
	if (session->tables)
		virtual_tables_destroy(session->tables);
	free(session);
}

static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static int refuse_statement(struct session *session, const char *sql, struct error *err)
{
	const char *reason = sqlite3_errmsg(session->db);
	const char *table = after(reason, "no such table: ");
	const char *column = after(reason, "no such column: ");
	struct suggestions near = { .wanted = table ? table : column };

	if (sqlite3_errcode(session->db) != SQLITE_ERROR)
		return sqlite_error(session->db, err);
	error_usage(err, "%s", reason);
	if (column && strrchr(column, '.'))
		near.wanted = strrchr(column, '.') + 1;
	for (size_t i = 0; near.wanted && i < session->dataset->tables.count; i++) {
		const struct db_table *schema = &session->dataset->tables.items[i].schema;

		if (table)
			suggest(&near, schema->name);
		else if (strcasestr(sql, schema->name))
			for (size_t j = 0; j < schema->columns.count; j++)
				suggest(&near, schema->columns.items[j].name);
	}
	if (near.wanted && !near.count)
		return error_append(err, " (see ktrail sql --schema)");
	return suggestions_append(&near, err);
}

int session_run(struct session *session, const char *sql, struct error *err)
{
	int result = 0;

	while (*sql && result == 0) {
		const char *text = sql;
		sqlite3_stmt *statement;

		if (sqlite3_prepare_v2(session->db, text, -1, &statement, &sql) != SQLITE_OK)
			result = refuse_statement(session, text, err);
		else if (statement)
			result = answer_write(statement, session->out, session->style, err);
		sqlite3_finalize(statement);
		virtual_tables_end_statement(session->tables);
	}
	return result;
}

/* People get a line for each table, and programs a row for each column. */
static void describe_table(struct table *table, const struct db_table *schema, bool for_people)
{
	AUTO_VALUE(buffer_free) struct buffer names = { 0 };

	for (size_t i = 0; i < schema->columns.count; i++) {
		const struct db_column *column = &schema->columns.items[i];

		buffer_printf(&names, "%s%s", i ? ", " : "", column->name);
		if (!for_people)
			table_row(table,
				  (struct cell[]){ cell_string(schema->name),
						   { 0 },
						   cell_string(column->name),
						   cell_string(db_sqlite_types[column->type]) });
	}
	if (for_people)
		table_row(table, (struct cell[4]){ cell_string(schema->name),
						   cell_string(buffer_string(&names)) });
}

int session_write_schema(struct session *session, const char *pattern, struct error *err)
{
	static const struct column columns[] = {
		{ "table", FIELD_TEXT },
		{ "columns", FIELD_TEXT, COLUMN_TEXT_ONLY },
		{ "column", FIELD_TEXT, COLUMN_DATA_ONLY },
		{ "type", FIELD_TEXT, COLUMN_DATA_ONLY },
	};
	static const struct layout layout = { LAYOUT_COLUMNS(columns) };
	AUTO(table_destroy)
	struct table *table = table_create(&session->out->buffer, session->style);

	table_begin(table, &layout);
	for (size_t i = 0; i < session->dataset->tables.count; i++) {
		const struct db_table *schema = &session->dataset->tables.items[i].schema;

		if (!fnmatch(pattern, schema->name, 0))
			describe_table(table, schema, session->style->format == FORMAT_TEXT);
	}
	table_end(table);
	return output_flush(session->out, err);
}

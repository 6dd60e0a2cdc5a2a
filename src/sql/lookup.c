/* Copies a table into a temporary database and searches it there. */
#include "sql/lookup.h"

#include <stdio.h>

#include "dataset/sqlite_rows.h"

struct lookup {
	const struct plan *plan;
	sqlite3 *db;
	sqlite3_stmt *insert, *search;
	/* Each column is named for its number in the table. */
	struct db_table copy;
	unsigned sources[TABLE_COLUMNS_MAX];
	int places[TABLE_COLUMNS_MAX]; /* the reverse */
};

/* The transaction stays open, which saves each search the locking. */
static const char setup[] = "PRAGMA cache_size = -65536; PRAGMA journal_mode = OFF; BEGIN";

DEFINE_AUTO(lookup_destroy, struct lookup)

static void choose_columns(struct lookup *lookup, const struct scan_request *request)
{
	const struct db_table *schema = &request->table->schema;

	lookup->copy.name = memory_copy_string("copy");
	for (unsigned i = 0; i < schema->columns.count; i++) {
		char name[16];

		if (!scan_reads(request, i))
			continue;
		snprintf(name, sizeof(name), "c%u", i);
		lookup->places[i] = (int)lookup->copy.columns.count;
		lookup->sources[lookup->places[i]] = i;
		db_table_add(&lookup->copy, name, schema->columns.items[i].type, false);
	}
}

static int copy_rows(struct lookup *lookup, struct dataset *dataset, struct error *err)
{
	struct scan_request request = plan_request(lookup->plan, NULL);
	struct cell cells[TABLE_COLUMNS_MAX];
	int more;

	/* A table needs a column, even if only its rows are counted. */
	request.columns = request.columns ? request.columns : 1;
	choose_columns(lookup, &request);
	lookup->insert = sqlite_rows_begin(lookup->db, &lookup->copy, err);
	if (!lookup->insert)
		return -1;
	AUTO(scan_close) struct scan *scan = scan_open(dataset, &request, err);

	if (!scan)
		return -1;
	while ((more = scan_next(scan, err)) > 0) {
		for (size_t i = 0; i < lookup->copy.columns.count; i++)
			cells[i] = scan_cell(scan, lookup->sources[i]);
		if (sqlite_rows_add(lookup->insert, &lookup->copy, cells, err) < 0)
			return -1;
	}
	return more;
}

static const char *operator_of(unsigned char op)
{
	switch (op) {
	case SQLITE_INDEX_CONSTRAINT_GT:
		return ">";
	case SQLITE_INDEX_CONSTRAINT_GE:
		return ">=";
	case SQLITE_INDEX_CONSTRAINT_LT:
		return "<";
	case SQLITE_INDEX_CONSTRAINT_LE:
		return "<=";
	case SQLITE_INDEX_CONSTRAINT_IS:
		return "IS";
	default:
		return "=";
	}
}

static int make_index(struct lookup *lookup, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer keys = { 0 };
	const struct plan *plan = lookup->plan;

	for (int i = 0; i < plan->term_count; i++)
		if (plan->terms[i].op == SQLITE_INDEX_CONSTRAINT_EQ ||
		    plan->terms[i].op == SQLITE_INDEX_CONSTRAINT_IS)
			buffer_printf(&keys, ",c%d", plan->terms[i].column);
	if (plan->range_column >= 0)
		buffer_printf(&keys, ",c%d", plan->range_column);
	if (!keys.size)
		return 0;
	AUTO(free)
	char *sql = memory_format("CREATE INDEX k ON copy (%s)", buffer_string(&keys) + 1);

	return sqlite_execute(lookup->db, sql, err);
}

static int prepare_search(struct lookup *lookup, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer sql = { 0 };
	const struct plan *plan = lookup->plan;

	buffer_add_string(&sql, "SELECT *, rowid FROM copy");
	for (int i = 0; i < plan->term_count; i++)
		buffer_printf(&sql, " %s c%d %s ?", i ? "AND" : "WHERE", plan->terms[i].column,
			      operator_of(plan->terms[i].op));
	if (plan->ordered)
		buffer_printf(&sql, " ORDER BY c%d%s", plan->range_column,
			      plan->descending ? " DESC" : "");
	if (sqlite3_prepare_v2(lookup->db, buffer_string(&sql), -1, &lookup->search, NULL))
		return sqlite_error(lookup->db, err);
	return 0;
}

struct lookup *lookup_create(struct dataset *dataset, const struct plan *plan, struct error *err)
{
	AUTO(lookup_destroy) struct lookup *lookup = NEW(struct lookup);

	lookup->plan = plan;
	if (sqlite_connect("", setup, &lookup->db, err) < 0 ||
	    copy_rows(lookup, dataset, err) < 0 || make_index(lookup, err) < 0 ||
	    prepare_search(lookup, err) < 0) {
		error_wrap(err, "indexing %s", plan->table->schema.name);
		return NULL;
	}
	return TAKE(lookup);
}

void lookup_destroy(struct lookup *lookup)
{
	sqlite3_finalize(lookup->insert);
	sqlite3_finalize(lookup->search);
	sqlite3_close(lookup->db);
	db_table_free(&lookup->copy);
	free(lookup);
}

void lookup_search(struct lookup *lookup, sqlite3_value **arguments)
{
	sqlite3_reset(lookup->search);
	for (int i = 0; i < lookup->plan->term_count; i++)
		sqlite3_bind_value(lookup->search, i + 1, arguments[i]);
}

int lookup_next(struct lookup *lookup, struct error *err)
{
	int status = sqlite3_step(lookup->search);

	if (status != SQLITE_ROW && status != SQLITE_DONE)
		return sqlite_error(lookup->db, err);
	return status == SQLITE_ROW;
}

sqlite3_value *lookup_value(struct lookup *lookup, int column)
{
	return sqlite3_column_value(lookup->search, lookup->places[column]);
}

int64_t lookup_rowid(struct lookup *lookup)
{
	return sqlite3_column_int64(lookup->search, (int)lookup->copy.columns.count);
}

/* Copies a table into a temporary database and searches it there. */
#include "sql/lookup.h"

#include <stdio.h>

#include "dataset/sqlite_rows.h"

struct lookup {
	const struct plan *plan;
	sqlite3 *db;
	struct sqlite_rows *insert;
	sqlite3_stmt *search;
	struct map searches;                  /* by the terms that they leave out, a bit for each */
	bool has_numerals[TABLE_COLUMNS_MAX]; /* some of its text may pass for a number */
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

static bool may_be_numeral(struct text text)
{
	for (size_t i = 0; i < text.length; i++)
		if (!strchr("0123456789+-.eE \t\n\v\f\r", text.data[i]))
			return false;
	return text.length;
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
		for (size_t i = 0; i < lookup->copy.columns.count; i++) {
			cells[i] = scan_cell(scan, lookup->sources[i]);
			lookup->has_numerals[lookup->sources[i]] |= may_be_numeral(cells[i].text);
		}
		if (sqlite_rows_add(lookup->insert, cells, err) < 0)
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

static int prepare_search(struct lookup *lookup, uint64_t left_out, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer sql = { 0 };
	const struct plan *plan = lookup->plan;

	buffer_add_string(&sql, "SELECT *, rowid FROM copy WHERE 1");
	EACH_BIT(i, (BIT(plan->term_count) - 1) & ~left_out)
		buffer_printf(&sql, " AND c%d %s ?%d", plan->terms[i].column,
			      operator_of(plan->terms[i].op), (int)i + 1);
	if (plan->ordered)
		buffer_printf(&sql, " ORDER BY c%d%s", plan->range_column,
			      plan->descending ? " DESC" : "");
	if (sqlite3_prepare_v2(lookup->db, buffer_string(&sql), -1, &lookup->search, NULL))
		return sqlite_error(lookup->db, err);
	*map_at(&lookup->searches, left_out, 0) = (uintptr_t)lookup->search;
	return 0;
}

struct lookup *lookup_create(struct dataset *dataset, const struct plan *plan, struct error *err)
{
	AUTO(lookup_destroy) struct lookup *lookup = NEW(struct lookup);

	lookup->plan = plan;
	if (sqlite_connect("", setup, &lookup->db, err) < 0 ||
	    copy_rows(lookup, dataset, err) < 0 || make_index(lookup, err) < 0) {
		error_wrap(err, "indexing %s", plan->table->schema.name);
		return NULL;
	}
	return TAKE(lookup);
}

void lookup_destroy(struct lookup *lookup)
{
	sqlite_rows_end(lookup->insert);
	MAP_EACH(entry, &lookup->searches)
		sqlite3_finalize((sqlite3_stmt *)(uintptr_t)entry->value);
	map_free(&lookup->searches);
	sqlite3_close(lookup->db);
	db_table_free(&lookup->copy);
	free(lookup);
}

/*
 * Against a numeric column SQLite makes numbers of our text, and against a constant it makes text
 * of the number. It does not tell which the argument is, so where the two differ, the term is left
 * to SQLite's own check.
 */
static bool depends_on_affinity(const struct lookup *lookup, const struct term *term,
				sqlite3_value *argument)
{
	int type = sqlite3_value_type(argument);
	bool is_range =
		term->op != SQLITE_INDEX_CONSTRAINT_EQ && term->op != SQLITE_INDEX_CONSTRAINT_IS;

	if (lookup->plan->table->schema.columns.items[term->column].type != DB_TEXT)
		return false;
	if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
		return is_range || lookup->has_numerals[term->column];
	return type == SQLITE_TEXT && is_range && lookup->has_numerals[term->column];
}

int lookup_search(struct lookup *lookup, sqlite3_value **arguments, struct error *err)
{
	const struct plan *plan = lookup->plan;
	uint64_t left_out = 0;

	for (int i = 0; i < plan->term_count; i++)
		if (depends_on_affinity(lookup, &plan->terms[i], arguments[i]))
			left_out |= BIT(i);
	sqlite3_reset(lookup->search);
	const uint64_t *known = map_find(&lookup->searches, left_out, 0);

	if (known)
		lookup->search = (sqlite3_stmt *)(uintptr_t)*known;
	else if (prepare_search(lookup, left_out, err) < 0)
		return -1;
	EACH_BIT(i, (BIT(plan->term_count) - 1) & ~left_out)
		sqlite3_bind_value(lookup->search, (int)i + 1, arguments[i]);
	return 0;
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

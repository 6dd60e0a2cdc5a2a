/*
 * The virtual table module. The first search under a plan streams from the trace. A second one
 * shows that the table is inside a loop, and from then on searches go to an indexed copy.
 */
#include "sql/virtual_tables.h"

#include "sql/grouping.h"
#include "sql/hash_index.h"
#include "sql/lookup.h"

/* Each table is a module of its own, which SQLite connects to only when a query names it. */
struct binding {
	struct virtual_tables *all;
	const struct data_table *table;
};

struct virtual_tables {
	struct dataset *dataset;
	struct binding *bindings;
	VECTOR(struct plan *) plans;
};

struct virtual_table {
	sqlite3_vtab base;
	struct binding binding;
};

/* Owns nothing: a correlated subquery opens a new cursor for each of its runs. */
struct table_cursor {
	sqlite3_vtab_cursor base;
	struct plan *plan;
	struct scan *scan; /* NULL if the plan's grouping, hash index or lookup has the rows */
	bool ended;
	struct error err;
};

static const struct binding *binding_of(sqlite3_vtab *vtab)
{
	return &CONTAINER_OF(vtab, struct virtual_table, base)->binding;
}

static struct table_cursor *cursor_of(sqlite3_vtab_cursor *base)
{
	return CONTAINER_OF(base, struct table_cursor, base);
}

static int failed(struct table_cursor *cursor)
{
	sqlite3_free(cursor->base.pVtab->zErrMsg);
	cursor->base.pVtab->zErrMsg = sqlite3_mprintf("%s", cursor->err.text);
	return SQLITE_ERROR;
}

static int table_connect(sqlite3 *db, void *context, int argc, const char *const *argv,
			 sqlite3_vtab **vtab, char **message)
{
	AUTO_VALUE(buffer_free) struct buffer sql = { 0 };
	const struct binding *binding = context;

	buffer_add_string(&sql, "CREATE TABLE ");
	db_describe(&sql, "x", &binding->table->schema, '"', db_sqlite_types);
	int status = sqlite3_declare_vtab(db, buffer_string(&sql));

	if (status != SQLITE_OK)
		return status;
	struct virtual_table *table = NEW(struct virtual_table);

	table->binding = *binding;
	*vtab = &table->base;
	return SQLITE_OK;
}

static int table_disconnect(sqlite3_vtab *vtab)
{
	free(CONTAINER_OF(vtab, struct virtual_table, base));
	return SQLITE_OK;
}

static int table_best_index(sqlite3_vtab *vtab, sqlite3_index_info *info)
{
	const struct binding *binding = binding_of(vtab);

	info->idxNum = (int)binding->all->plans.count;
	*VECTOR_ADD(binding->all->plans) = plan_choose(binding->table, info);
	return SQLITE_OK;
}

static int cursor_open(sqlite3_vtab *vtab, sqlite3_vtab_cursor **base)
{
	*base = &NEW(struct table_cursor)->base;
	return SQLITE_OK;
}

static int cursor_close(sqlite3_vtab_cursor *base)
{
	free(cursor_of(base));
	return SQLITE_OK;
}

static int cursor_next(sqlite3_vtab_cursor *base)
{
	struct table_cursor *cursor = cursor_of(base);
	struct plan *plan = cursor->plan;
	int more;

	if (cursor->scan)
		more = scan_next(cursor->scan, &cursor->err);
	else if (plan->hash_index)
		more = hash_index_next(plan->hash_index);
	else if (plan->grouping)
		more = grouping_next(plan->grouping);
	else
		more = lookup_next(plan->lookup, &cursor->err);
	cursor->ended = more <= 0;
	return more < 0 ? failed(cursor) : SQLITE_OK;
}

/* The plan keeps the scan, because SQLite may hold its text to the end of the statement. */
static int begin_scan(struct table_cursor *cursor, struct scan_request request)
{
	struct dataset *dataset = binding_of(cursor->base.pVtab)->all->dataset;

	cursor->scan = scan_open(dataset, &request, &cursor->err);
	if (!cursor->scan)
		return -1;
	*VECTOR_ADD(cursor->plan->scans) = cursor->scan;
	return 0;
}

static int begin_grouping(struct table_cursor *cursor)
{
	struct plan *plan = cursor->plan;

	if (!plan->grouping && begin_scan(cursor, plan_request(plan, NULL)) == 0)
		plan->grouping = grouping_create(plan, cursor->scan, &cursor->err);
	cursor->scan = NULL;
	if (!plan->grouping)
		return -1;
	grouping_rewind(plan->grouping);
	return 0;
}

static int begin_lookup(struct table_cursor *cursor, sqlite3_value **arguments)
{
	struct dataset *dataset = binding_of(cursor->base.pVtab)->all->dataset;
	struct plan *plan = cursor->plan;

	cursor->scan = NULL;
	if (!plan->hash_index && !plan->lookup &&
	    hash_index_create(dataset, plan, &plan->hash_index, &cursor->err) < 0)
		return -1;
	if (plan->hash_index) {
		hash_index_search(plan->hash_index, arguments);
		return 0;
	}
	if (!plan->lookup)
		plan->lookup = lookup_create(dataset, plan, &cursor->err);
	if (!plan->lookup)
		return -1;
	return lookup_search(plan->lookup, arguments, &cursor->err);
}

static int cursor_filter(sqlite3_vtab_cursor *base, int number, const char *unused, int count,
			 sqlite3_value **arguments)
{
	struct table_cursor *cursor = cursor_of(base);
	struct plan *plan = cursor->plan = binding_of(base->pVtab)->all->plans.items[number];
	int result;

	if (plan->key_count)
		result = begin_grouping(cursor);
	else if (!plan->searches++ && !plan->ordered)
		result = begin_scan(cursor, plan_request(plan, arguments));
	else
		result = begin_lookup(cursor, arguments);
	if (result < 0)
		return failed(cursor);
	return cursor_next(base);
}

static int cursor_eof(sqlite3_vtab_cursor *base)
{
	return cursor_of(base)->ended;
}

static int cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
	struct table_cursor *cursor = cursor_of(base);
	const struct plan *plan = cursor->plan;
	struct scan *scan = cursor->scan;

	if (!scan && plan->lookup) {
		sqlite3_result_value(result, lookup_value(plan->lookup, column));
		return SQLITE_OK;
	}
	enum db_type type = plan->table->schema.columns.items[column].type;
	struct cell cell;

	if (scan)
		cell = scan_cell(scan, (unsigned)column);
	else if (plan->hash_index)
		cell = hash_index_cell(plan->hash_index, column);
	else
		cell = grouping_cell(plan->grouping, column);
	if (!cell.present)
		sqlite3_result_null(result);
	else if (type == DB_INTEGER)
		sqlite3_result_int64(result, (int64_t)cell.number);
	else if (type == DB_BYTES)
		sqlite3_result_blob(result, cell.text.data, (int)cell.text.length,
				    SQLITE_TRANSIENT);
	else
		sqlite3_result_text(result, cell.text.data, (int)cell.text.length,
				    scan && scan_is_fleeting(scan, (unsigned)column)
					    ? SQLITE_TRANSIENT
					    : SQLITE_STATIC);
	return SQLITE_OK;
}

/*
 * A row's id is its place in the whole table, which a scan that has skipped to a window does not
 * know. Few queries ask (an OR in a join, a right join), and those go back to the start.
 */
static int leave_window(struct table_cursor *cursor)
{
	struct scan_request window = cursor->scan->request;
	uint64_t left = cursor->scan->rows;

	if (begin_scan(cursor, plan_request(cursor->plan, NULL)) < 0)
		return -1;
	while (left) {
		int more = scan_next(cursor->scan, &cursor->err);

		if (more <= 0)
			return more ? -1 : error_set(&cursor->err, "the trace has changed");
		int64_t time = (int64_t)scan_cell(cursor->scan, KEY_TIME).number;

		left -= time >= window.first && time <= window.last;
	}
	return 0;
}

static int cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
	struct table_cursor *cursor = cursor_of(base);
	const struct scan *scan = cursor->scan;
	bool windowed = scan && scan->pass &&
			(scan->request.first != TIME_MIN || scan->request.last != TIME_MAX);

	if (windowed && leave_window(cursor) < 0)
		return failed(cursor);
	if (scan)
		*rowid = (int64_t)cursor->scan->rows;
	else if (cursor->plan->hash_index)
		*rowid = hash_index_rowid(cursor->plan->hash_index);
	else if (cursor->plan->grouping)
		*rowid = grouping_rowid(cursor->plan->grouping);
	else
		*rowid = lookup_rowid(cursor->plan->lookup);
	return SQLITE_OK;
}

static const sqlite3_module module = {
	.xConnect = table_connect,
	.xBestIndex = table_best_index,
	.xDisconnect = table_disconnect,
	.xOpen = cursor_open,
	.xClose = cursor_close,
	.xFilter = cursor_filter,
	.xNext = cursor_next,
	.xEof = cursor_eof,
	.xColumn = cursor_column,
	.xRowid = cursor_rowid,
};

struct virtual_tables *virtual_tables_create(sqlite3 *db, struct dataset *dataset)
{
	struct virtual_tables *tables = NEW(struct virtual_tables);

	tables->dataset = dataset;
	tables->bindings = NEW_ARRAY(struct binding, dataset->tables.count);
	for (size_t i = 0; i < dataset->tables.count; i++) {
		const struct data_table *table = &dataset->tables.items[i];

		tables->bindings[i] = (struct binding){ tables, table };
		sqlite3_create_module(db, table->schema.name, &module, &tables->bindings[i]);
	}
	return tables;
}

void virtual_tables_end_statement(struct virtual_tables *tables)
{
	for (size_t i = 0; i < tables->plans.count; i++)
		plan_destroy(tables->plans.items[i]);
	VECTOR_FREE(tables->plans);
}

void virtual_tables_destroy(struct virtual_tables *tables)
{
	virtual_tables_end_statement(tables);
	free(tables->bindings);
	free(tables);
}

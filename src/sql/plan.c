/*
 * Bargains with SQLite's planner. SQLite checks every constraint again, so a search may always
 * give more rows than were asked for.
 *
 * A comparison with a constant costs a scan like any other. One with a value from another table is
 * declared cheap, since an index answers it, and that leads SQLite to put this table
 * inside the join.
 */
#include "sql/plan.h"

#include <math.h>

#include "sql/grouping.h"
#include "sql/hash_index.h"
#include "sql/lookup.h"

/* What the terms whose values vary say of one column. */
enum bound {
	BOUND_LOW = 1,
	BOUND_HIGH = 2,
	BOUND_BOTH = 3,
	BOUND_EQUAL = 4,
};

static unsigned bound_of(unsigned char op)
{
	switch (op) {
	case SQLITE_INDEX_CONSTRAINT_EQ:
	case SQLITE_INDEX_CONSTRAINT_IS:
		return BOUND_EQUAL;
	case SQLITE_INDEX_CONSTRAINT_GT:
	case SQLITE_INDEX_CONSTRAINT_GE:
		return BOUND_LOW;
	case SQLITE_INDEX_CONSTRAINT_LT:
	case SQLITE_INDEX_CONSTRAINT_LE:
		return BOUND_HIGH;
	default:
		return 0;
	}
}

/* IN would mean a search for each of its values, where one scan does. */
static bool can_use(sqlite3_index_info *info, int i)
{
	const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];

	return constraint->usable && constraint->iColumn >= 0 && bound_of(constraint->op) &&
	       !sqlite3_vtab_in(info, i, -1) &&
	       !sqlite3_stricmp(sqlite3_vtab_collation(info, i), "BINARY");
}

static void take_terms(struct plan *plan, sqlite3_index_info *info, unsigned *bounds)
{
	for (int i = 0; i < info->nConstraint && plan->term_count < PLAN_TERMS_MAX; i++) {
		struct term term = { info->aConstraint[i].iColumn, info->aConstraint[i].op };
		sqlite3_value *constant;

		if (!can_use(info, i))
			continue;
		if (sqlite3_vtab_rhs_value(info, i, &constant) != SQLITE_OK)
			bounds[term.column] |= bound_of(term.op);
		plan->terms[plan->term_count++] = term;
		info->aConstraintUsage[i].argvIndex = plan->term_count;
	}
}

/* With the order kept, "the last event before this one" is one step in the index. */
static void take_order(struct plan *plan, sqlite3_index_info *info)
{
	int column = info->nOrderBy == 1 ? info->aOrderBy[0].iColumn : -1;

	if (column < 0 || sqlite3_vtab_distinct(info) ||
	    (plan->range_column >= 0 && plan->range_column != column))
		return;
	plan->range_column = column;
	info->orderByConsumed = plan->ordered = true;
	plan->descending = info->aOrderBy[0].desc;
}

/* Only for a plain scan of the whole table: rows outside a window should not even be read. */
static void take_groups(struct plan *plan, sqlite3_index_info *info)
{
	if (sqlite3_vtab_distinct(info) != 1 || info->nOrderBy > PLAN_KEYS_MAX)
		return;
	for (int i = 0; i < plan->term_count; i++)
		if (plan->terms[i].column == KEY_TIME)
			return;
	for (int i = 0; i < info->nOrderBy; i++) {
		plan->keys[i] = info->aOrderBy[i].iColumn;
		if (info->aOrderBy[i].desc || !grouping_takes_key(plan->table, plan->keys[i]))
			return;
	}
	if (info->nOrderBy && grouping_takes_columns(plan->table, plan->columns)) {
		plan->key_count = info->nOrderBy;
		info->orderByConsumed = true;
	}
}

struct plan *plan_choose(const struct data_table *table, sqlite3_index_info *info)
{
	unsigned bounds[TABLE_COLUMNS_MAX] = { 0 }, range = 0;
	double all = (double)table->rows_guess + 1, rows = all;
	struct plan *plan = NEW(struct plan);
	bool has_equality = false;

	*plan = (struct plan){ .table = table, .columns = info->colUsed, .range_column = -1 };
	take_terms(plan, info, bounds);
	for (int column = 0; column < (int)table->schema.columns.count; column++) {
		if (bounds[column] & BOUND_EQUAL) {
			rows = sqrt(rows) / 4;
			has_equality = true;
		} else if (bounds[column] && range != BOUND_BOTH) {
			range = bounds[column];
			plan->range_column = column;
		}
	}
	if (range)
		rows = range == BOUND_BOTH ? sqrt(rows) / 4 : rows * 0.6;
	if (range || has_equality)
		take_order(plan, info);
	else
		take_groups(plan, info);
	info->estimatedRows = (sqlite3_int64)rows + 1;
	info->estimatedCost = rows + log2(all) + 1;
	return plan;
}

void plan_destroy(struct plan *plan)
{
	for (size_t i = 0; i < plan->scans.count; i++)
		scan_close(plan->scans.items[i]);
	VECTOR_FREE(plan->scans);
	if (plan->grouping)
		grouping_destroy(plan->grouping);
	if (plan->hash_index)
		hash_index_destroy(plan->hash_index);
	if (plan->lookup)
		lookup_destroy(plan->lookup);
	free(plan);
}

/* Returns false if the value is no number that a time could be. */
static bool as_time(sqlite3_value *value, int64_t *below, int64_t *above)
{
	double real = sqlite3_value_double(value);

	if (sqlite3_value_type(value) == SQLITE_INTEGER) {
		*below = *above = sqlite3_value_int64(value);
		return true;
	}
	if (sqlite3_value_type(value) != SQLITE_FLOAT || !(fabs(real) < 9e18))
		return false;
	*below = (int64_t)floor(real);
	*above = (int64_t)ceil(real);
	return true;
}

struct scan_request plan_request(const struct plan *plan, sqlite3_value **arguments)
{
	struct scan_request request = { plan->table, plan->columns, TIME_MIN, TIME_MAX };

	for (int i = 0; arguments && i < plan->term_count; i++) {
		unsigned bound = bound_of(plan->terms[i].op);
		int64_t below, above;

		if (plan->terms[i].column != KEY_TIME || !as_time(arguments[i], &below, &above))
			continue;
		if (bound != BOUND_HIGH)
			request.first = MAX(request.first, below);
		if (bound != BOUND_LOW)
			request.last = MIN(request.last, above);
	}
	return request;
}

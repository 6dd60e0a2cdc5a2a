/* Deals rows out to groups, and sorts only the groups. */
#include "sql/grouping.h"

#define COLUMNS_MAX 16
#define HELD_BYTES_MAX (256 << 20) /* beyond it, SQLite's sorter, which spills to disk */
#define ROW_NUMBER_SHIFT COLUMNS_MAX

/* A row is a word with its number and a bit for each value that is present, and then the values. */
struct group {
	struct cell *keys;
	int key_count;
	VECTOR(uint64_t) words;
};

struct grouping {
	const struct plan *plan;
	const struct trace *trace;
	unsigned columns[COLUMNS_MAX], column_count; /* those that are no keys */
	int places[TABLE_COLUMNS_MAX];               /* among them, or -1 - that among the keys */
	VECTOR(struct group) groups;
	/* A tree, with a level for each key. A leaf is the number of a group, plus one. */
	struct map nodes;

	const struct group *group;
	const uint64_t *row;
};

bool grouping_takes_key(const struct data_table *table, int column)
{
	if (table->content > CONTENT_EVENTS || column <= KEY_TIME)
		return false;
	enum field_kind kind = data_table_kind(table, (unsigned)column);

	return column < COMMON_KEYS || kind_is_name(kind) || kind == FIELD_DEVICE;
}

bool grouping_takes_columns(const struct data_table *table, uint64_t columns)
{
	unsigned count = (unsigned)__builtin_popcountll(columns);

	if (columns & BIT(63) || count > COLUMNS_MAX)
		return false;
	EACH_BIT(column, columns)
		if (kind_is_blob(data_table_kind(table, column)))
			return false;
	return table->rows_guess <= HELD_BYTES_MAX / sizeof(uint64_t) / MAX(count, 1);
}

static struct group *find_group(struct grouping *grouping, struct scan *scan)
{
	const struct plan *plan = grouping->plan;
	struct cell keys[PLAN_KEYS_MAX];
	uint64_t node = 0;

	for (int i = 0; i < plan->key_count; i++) {
		keys[i] = scan_cell(scan, (unsigned)plan->keys[i]);
		uint64_t branch = node << 1 | keys[i].present;
		const uint64_t *known = map_find(&grouping->nodes, keys[i].number, branch);

		if (LIKELY(known)) {
			node = *known;
			continue;
		}
		node = 1 +
		       (i + 1 < plan->key_count ? grouping->nodes.count : grouping->groups.count);
		*map_at(&grouping->nodes, keys[i].number, branch) = node;
	}
	struct group *group = VECTOR_AT(grouping->groups, node - 1);

	if (UNLIKELY(!group->keys)) {
		group->key_count = plan->key_count;
		group->keys = NEW_ARRAY(struct cell, plan->key_count);
		memcpy(group->keys, keys, plan->key_count * sizeof(*keys));
	}
	return group;
}

static void add_row(struct grouping *grouping, struct scan *scan)
{
	struct group *group = find_group(grouping, scan);
	size_t width = 1 + grouping->column_count;

	if (UNLIKELY(group->words.count + width > group->words.capacity))
		RESIZE(group->words.items, group->words.capacity = 2 * group->words.count + width);
	uint64_t *row = group->words.items + group->words.count;

	group->words.count += width;
	row[0] = scan->rows << ROW_NUMBER_SHIFT;
	for (unsigned i = 0; i < grouping->column_count; i++) {
		struct cell cell = scan_cell(scan, grouping->columns[i]);

		row[0] |= (uint64_t)cell.present << i;
		row[1 + i] = cell.number;
	}
}

/* As SQLite orders them: null first, and text by its bytes. */
static int compare_cells(const struct cell *a, const struct cell *b)
{
	if (!a->present || !b->present)
		return COMPARE(a->present, b->present);
	if (!a->text.data)
		return COMPARE((int64_t)a->number, (int64_t)b->number);
	int order = memcmp(a->text.data, b->text.data, MIN(a->text.length, b->text.length));

	return order ? order : COMPARE(a->text.length, b->text.length);
}

static int by_keys(const void *a, const void *b)
{
	const struct group *left = a, *right = b;
	int order = 0;

	for (int i = 0; i < left->key_count && !order; i++)
		order = compare_cells(&left->keys[i], &right->keys[i]);
	return order;
}

static void place_columns(struct grouping *grouping)
{
	const struct plan *plan = grouping->plan;

	for (int i = 0; i < plan->key_count; i++)
		grouping->places[plan->keys[i]] = -1 - i;
	EACH_BIT(column, plan->columns) {
		if (grouping->places[column] < 0)
			continue;
		grouping->places[column] = (int)grouping->column_count;
		grouping->columns[grouping->column_count++] = (unsigned)column;
	}
}

struct grouping *grouping_create(const struct plan *plan, struct scan *scan, struct error *err)
{
	struct grouping *grouping = NEW(struct grouping);
	int more;

	grouping->plan = plan;
	grouping->trace = scan->pass->trace;
	place_columns(grouping);
	while ((more = scan_next(scan, err)) > 0)
		add_row(grouping, scan);
	if (more < 0) {
		grouping_destroy(grouping);
		return NULL;
	}
	VECTOR_SORT(grouping->groups, by_keys);
	return grouping;
}

void grouping_destroy(struct grouping *grouping)
{
	for (size_t i = 0; i < grouping->groups.count; i++) {
		free(grouping->groups.items[i].keys);
		VECTOR_FREE(grouping->groups.items[i].words);
	}
	VECTOR_FREE(grouping->groups);
	map_free(&grouping->nodes);
	free(grouping);
}

void grouping_rewind(struct grouping *grouping)
{
	grouping->group = NULL;
}

bool grouping_next(struct grouping *grouping)
{
	const struct group *group = grouping->group;

	if (group) {
		grouping->row += 1 + grouping->column_count;
		if (LIKELY(grouping->row < group->words.items + group->words.count))
			return true;
	}
	size_t next = group ? (size_t)(group - grouping->groups.items) + 1 : 0;

	if (next == grouping->groups.count)
		return false;
	grouping->group = &grouping->groups.items[next];
	grouping->row = grouping->group->words.items;
	return true;
}

struct cell grouping_cell(const struct grouping *grouping, int column)
{
	int place = grouping->places[column];

	if (place < 0)
		return grouping->group->keys[-1 - place];
	if (!(grouping->row[0] & BIT(place)))
		return (struct cell){ 0 };
	if (grouping->plan->table->schema.columns.items[column].type == DB_INTEGER)
		return cell_number(grouping->row[1 + place]);
	return name_cell(grouping->trace, grouping->row[1 + place]);
}

int64_t grouping_rowid(const struct grouping *grouping)
{
	return (int64_t)(grouping->row[0] >> ROW_NUMBER_SHIFT);
}

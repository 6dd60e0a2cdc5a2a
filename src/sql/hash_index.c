/* A row is a word of presence bits and a word for each column. Text is the id of a name. */
#include "sql/hash_index.h"

#include <xxhash.h>

#define MEMORY_MAX (512 << 20)
#define NULL_HASH UINT64_C(0x6e756c6c)

/* Rows count from 1 here, and 0 is none. */
struct link {
	uint32_t next, hash;
};

struct hash_index {
	const struct plan *plan;
	unsigned width; /* of a row, in words */
	uint8_t places[TABLE_COLUMNS_MAX];
	VECTOR(uint64_t) words;
	VECTOR(struct link) links;
	uint32_t *buckets, bucket_mask;
	struct names texts;

	uint32_t row, upcoming, wanted_hash;
	bool walks_all;
};

DEFINE_AUTO(hash_index_destroy, struct hash_index)

static bool is_key(const struct term *term)
{
	return term->op == SQLITE_INDEX_CONSTRAINT_EQ || term->op == SQLITE_INDEX_CONSTRAINT_IS;
}

static enum db_type type_of(const struct hash_index *index, int column)
{
	return index->plan->table->schema.columns.items[column].type;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

static uint32_t hash_of_row(const struct hash_index *index)
{
	uint64_t hash = 0;

	for (int i = 0; i < index->plan->term_count; i++) {
		const struct term *term = &index->plan->terms[i];

		if (!is_key(term))
			continue;
		struct cell cell = hash_index_cell(index, term->column);

		if (!cell.present)
			hash = mix(hash, NULL_HASH);
		else if (type_of(index, term->column) == DB_INTEGER)
			hash = mix(hash, cell.number);
		else
			hash = mix(hash, XXH3_64bits(cell.text.data, cell.text.length));
	}
	return (uint32_t)hash;
}

static void add_row(struct hash_index *index, struct scan *scan, const unsigned *columns)
{
	size_t start = index->words.count;

	(void)VECTOR_AT(index->words, start + index->width - 1);
	uint64_t *row = &index->words.items[start];

	for (unsigned place = 1; place < index->width; place++) {
		struct cell cell = scan_cell(scan, columns[place]);

		if (!cell.present)
			continue;
		row[0] |= BIT(place);
		row[place] = type_of(index, (int)columns[place]) == DB_INTEGER
				     ? cell.number
				     : names_add(&index->texts, cell.text.data, cell.text.length);
	}
	index->row++;
	VECTOR_AT(index->links, index->row)->hash = hash_of_row(index);
}

static bool fits(const struct hash_index *index, uint64_t rows)
{
	size_t row_size = index->width * sizeof(uint64_t) + sizeof(struct link) + sizeof(uint32_t);

	return rows < MEMORY_MAX && rows * row_size + index->texts.bytes <= MEMORY_MAX;
}

/* From the last row to the first, so that each chain is in the table's order. */
static void chain_rows(struct hash_index *index)
{
	uint32_t count = index->row, size = 1;

	while (size < count)
		size *= 2;
	index->buckets = NEW_ARRAY(uint32_t, size);
	index->bucket_mask = size - 1;
	for (uint32_t row = count; row; row--) {
		uint32_t *bucket =
			&index->buckets[index->links.items[row].hash & index->bucket_mask];

		index->links.items[row].next = *bucket;
		*bucket = row;
	}
}

static bool suits(const struct plan *plan)
{
	bool has_key = false;

	for (int i = 0; i < plan->term_count; i++)
		has_key |= is_key(&plan->terms[i]);
	return has_key && plan->range_column < 0;
}

int hash_index_create(struct dataset *dataset, const struct plan *plan, struct hash_index **made,
		      struct error *err)
{
	AUTO(hash_index_destroy) struct hash_index *index = NEW(struct hash_index);
	struct scan_request request = plan_request(plan, NULL);
	unsigned columns[TABLE_COLUMNS_MAX + 1];
	int more;

	names_init(&index->texts);
	index->plan = plan;
	index->width = 1;
	for (unsigned column = 0; column < plan->table->schema.columns.count; column++) {
		if (!scan_reads(&request, column))
			continue;
		index->places[column] = (uint8_t)index->width;
		columns[index->width++] = column;
	}
	if (!suits(plan) || index->width > 64 || !fits(index, plan->table->rows_guess))
		return 0;
	AUTO(scan_close) struct scan *scan = scan_open(dataset, &request, err);

	if (!scan)
		return -1;
	while ((more = scan_next(scan, err)) > 0) {
		if (!fits(index, index->row + 1))
			return 0;
		add_row(index, scan, columns);
	}
	if (more < 0)
		return -1;
	chain_rows(index);
	*made = TAKE(index);
	return 1;
}

void hash_index_destroy(struct hash_index *index)
{
	VECTOR_FREE(index->words);
	VECTOR_FREE(index->links);
	free(index->buckets);
	names_free(&index->texts);
	free(index);
}

/* An integer column makes a number of whatever looks like one. Nothing else can equal it. */
static uint64_t as_integer(sqlite3_value *value)
{
	double real = sqlite3_value_type(value) == SQLITE_FLOAT ? sqlite3_value_double(value) : 0;

	if (sqlite3_value_type(value) == SQLITE_INTEGER)
		return (uint64_t)sqlite3_value_int64(value);
	if (sqlite3_value_type(value) == SQLITE_TEXT) {
		sqlite3_value *copy = sqlite3_value_dup(value);
		uint64_t number = copy && sqlite3_value_numeric_type(copy) != SQLITE_TEXT
					  ? as_integer(copy)
					  : 0;

		sqlite3_value_free(copy);
		return number;
	}
	return real >= -0x1p63 && real < 0x1p63 ? (uint64_t)(int64_t)real : 0;
}

static uint64_t hash_of_argument(struct hash_index *index, const struct term *term,
				 sqlite3_value *value)
{
	int type = sqlite3_value_type(value);

	if (type == SQLITE_NULL)
		return NULL_HASH;
	if (type_of(index, term->column) == DB_INTEGER)
		return as_integer(value);
	/* Which text equals a number depends on an affinity that SQLite does not tell. */
	if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) {
		index->walks_all = true;
		return 0;
	}
	const void *bytes = sqlite3_value_blob(value);

	return XXH3_64bits(bytes, (size_t)sqlite3_value_bytes(value));
}

void hash_index_search(struct hash_index *index, sqlite3_value **arguments)
{
	uint64_t hash = 0;

	index->walks_all = false;
	index->row = index->upcoming = 0;
	for (int i = 0; i < index->plan->term_count; i++) {
		const struct term *term = &index->plan->terms[i];

		if (term->op != SQLITE_INDEX_CONSTRAINT_IS &&
		    sqlite3_value_type(arguments[i]) == SQLITE_NULL) {
			index->walks_all = false;
			return;
		}
		if (is_key(term))
			hash = mix(hash, hash_of_argument(index, term, arguments[i]));
	}
	index->wanted_hash = (uint32_t)hash;
	index->upcoming = index->buckets[hash & index->bucket_mask];
}

bool hash_index_next(struct hash_index *index)
{
	if (UNLIKELY(index->walks_all))
		return ++index->row < index->links.count;
	do {
		index->row = index->upcoming;
		if (!index->row)
			return false;
		index->upcoming = index->links.items[index->row].next;
	} while (index->links.items[index->row].hash != index->wanted_hash);
	return true;
}

struct cell hash_index_cell(const struct hash_index *index, int column)
{
	const uint64_t *row = &index->words.items[(size_t)(index->row - 1) * index->width];
	unsigned place = index->places[column];

	if (!(row[0] & BIT(place)))
		return (struct cell){ 0 };
	if (type_of(index, column) == DB_INTEGER)
		return cell_number(row[place]);
	const struct string *text = names_get(&index->texts, (string_id)row[place]);

	return (struct cell){ true, 0, { text->text, text->length } };
}

int64_t hash_index_rowid(const struct hash_index *index)
{
	return index->row;
}

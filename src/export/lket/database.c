/* Makes a table for each kind of record when it first occurs, and pairs returns with entries. */
#include "export/lket/database.h"

#include "base/units.h"

#define KEYS_MAX 8
#define TABLES_MAX 4096

struct kind_table {
	struct written_table *table;
	uint32_t version;
	unsigned count; /* a kind that is described anew goes on in another table */
	bool has_payload;
};

struct lket_database {
	struct table_writer *writer;
	const struct lket_header *header;
	VECTOR(struct db_table *) schemas;
	struct written_table *app_names, *descriptions;
	VECTOR(struct kind_table) kinds;
	struct map entries; /* by thread and id: the time of an entry that has not returned */
};

static struct db_table *new_schema(struct lket_database *database, const char *name)
{
	struct db_table *schema = *VECTOR_ADD(database->schemas) = NEW(struct db_table);

	schema->name = memory_copy_string(name);
	return schema;
}

/* The columns end in one without a name. */
static struct written_table *create_table(struct lket_database *database, const char *name,
					  const struct db_column *columns, struct error *err)
{
	struct db_table *schema = new_schema(database, name);

	for (; columns->name; columns++)
		db_table_add(schema, columns->name, columns->type, false);
	return table_writer_create(database->writer, schema, err);
}

static int add_header(struct lket_database *database, struct error *err)
{
	static const struct db_column columns[] = {
		{ "Major_Ver" },  { "Minor_Ver" }, { "Big_Endian" }, { "Timing_Method", DB_TEXT },
		{ "Bits_Width" }, { 0 },
	};
	const struct lket_header *header = database->header;
	const struct cell cells[] = {
		cell_number(header->major),      cell_number(header->minor),
		cell_number(header->endianness), cell_string(lket_timing_name(header->timing)),
		cell_number(header->bits),
	};
	struct written_table *table = create_table(database, "trace_header", columns, err);

	return table ? table_writer_add(database->writer, table, cells, err) : -1;
}

struct lket_database *lket_database_create(struct table_writer *writer,
					   const struct lket_header *header, struct error *err)
{
	static const struct db_column names[] = { { "pid" }, { "pname", DB_TEXT }, { 0 } };
	static const struct db_column descriptions[] = {
		{ "table_name", DB_TEXT },
		{ "table_desc", DB_TEXT },
		{ 0 },
	};
	AUTO(lket_database_destroy) struct lket_database *database = NEW(struct lket_database);

	database->writer = writer;
	database->header = header;
	if (add_header(database, err) < 0)
		return NULL;
	database->app_names = create_table(database, "appNameMap", names, err);
	if (database->app_names)
		database->descriptions = create_table(database, "table_desc", descriptions, err);
	return database->descriptions ? TAKE(database) : NULL;
}

void lket_database_destroy(struct lket_database *database)
{
	for (size_t i = 0; i < database->schemas.count; i++) {
		db_table_free(database->schemas.items[i]);
		free(database->schemas.items[i]);
	}
	VECTOR_FREE(database->schemas);
	VECTOR_FREE(database->kinds);
	map_free(&database->entries);
	free(database);
}

int lket_database_add_name(struct lket_database *database, int32_t pid, const char *name,
			   struct error *err)
{
	return table_writer_add(database->writer, database->app_names,
				(struct cell[]){ cell_number((uint64_t)pid), cell_string(name) },
				err);
}

static bool is_return(const struct lket_kind *kind)
{
	return kind->id % 2 == 0;
}

static void add_columns(struct db_table *schema, const struct lket_kind *kind, bool has_pids)
{
	const char *const keys[KEYS_MAX] = {
		"groupid",    "hookid",
		"usec",       has_pids ? "thread_id" : NULL,
		"process_id", has_pids ? "parentprocess_id" : NULL,
		"cpu_id",     is_return(kind) ? "entry_usec" : NULL,
	};

	for (size_t i = 0; i < KEYS_MAX; i++)
		if (keys[i])
			db_table_add(schema, keys[i], DB_INTEGER, false);
	for (size_t i = 0; i < kind->fields.count; i++)
		db_table_add(schema, kind->fields.items[i].name,
			     kind->fields.items[i].width ? DB_INTEGER : DB_TEXT, false);
}

static int begin_table(struct lket_database *database, struct kind_table *state,
		       const struct lket_record *record, struct error *err)
{
	const struct lket_kind *kind = record->kind;
	AUTO_VALUE(buffer_free) struct buffer name = { 0 };

	if (database->schemas.count >= TABLES_MAX)
		return error_set(err, "the limit is %d tables", TABLES_MAX);
	buffer_printf(&name, "%u_%u", kind->id >> 8, kind->id & 0xff);
	if (state->count++)
		buffer_printf(&name, "_%u", state->count);
	struct db_table *schema = new_schema(database, buffer_string(&name));

	add_columns(schema, kind, lket_has_pids(database->header));
	state->version = kind->version;
	state->has_payload = record->unformatted.length;
	if (state->has_payload)
		db_table_add(schema, "payload", DB_BYTES, false);
	state->table = table_writer_create(database->writer, schema, err);
	if (!state->table)
		return -1;
	return table_writer_add(
		database->writer, database->descriptions,
		(struct cell[]){ cell_string(schema->name), cell_string(kind->description) }, err);
}

/* An entry serves one return, so a return whose own entry was lost gets 0 and not an older one. */
static int64_t take_entry(struct lket_database *database, const struct lket_record *record)
{
	const uint64_t *entry =
		map_find(&database->entries, (uint32_t)record->tid, record->kind->id - 1);
	int64_t ns = entry ? (int64_t)*entry : 0;

	map_remove(&database->entries, (uint32_t)record->tid, record->kind->id - 1);
	return record->pairs_itself ? record->entry_ns : ns;
}

int lket_database_add(struct lket_database *database, const struct lket_record *record,
		      struct error *err)
{
	const struct lket_kind *kind = record->kind;
	struct kind_table *state = VECTOR_AT(database->kinds, kind->number);
	struct cell cells[KEYS_MAX + LKET_VALUES_MAX + 1], *cell = cells;

	if ((state->version != kind->version ||
	     (record->unformatted.length && !state->has_payload)) &&
	    begin_table(database, state, record, err) < 0)
		return -1;
	*cell++ = cell_number(kind->id >> 8);
	*cell++ = cell_number(kind->id & 0xff);
	*cell++ = cell_number((uint64_t)(record->ns / NS_PER_US));
	*cell++ = cell_number((uint64_t)record->tid);
	if (lket_has_pids(database->header)) {
		*cell++ = cell_number((uint64_t)record->pid);
		*cell++ = cell_number((uint64_t)record->ppid);
	}
	*cell++ = cell_if(record->cpu != UINT32_MAX, record->cpu);
	if (is_return(kind))
		*cell++ = cell_number((uint64_t)(take_entry(database, record) / NS_PER_US));
	else
		*map_at(&database->entries, (uint32_t)record->tid, kind->id) = (uint64_t)record->ns;
	for (size_t i = 0; i < kind->fields.count; i++) {
		const struct lket_value *value = &record->values[i];

		*cell++ = (struct cell){ value->present, (uint64_t)value->number, value->text };
	}
	*cell = (struct cell){ record->unformatted.length > 0, 0, record->unformatted };
	return table_writer_add(database->writer, state->table, cells, err);
}

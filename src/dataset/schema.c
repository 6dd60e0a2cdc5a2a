/* Names tables and columns. */
#include "dataset/schema.h"

#include <strings.h>
#include <xxhash.h>

#include "base/escape.h"

#define HASH_SUFFIX_LENGTH 9

const char *const db_sqlite_types[] = { "INTEGER", "TEXT", "BLOB" };

/* MySQL takes no character beyond 16 bits in a name, and no space at its end. */
static size_t usable_character(const char *text, size_t length)
{
	uint32_t code;
	size_t size = utf8_decode(text, length, &code);

	if (!size || size > 3 || code < ' ' || (code >= 0x7f && code < 0xa0))
		return 0;
	return code == ' ' && length == 1 ? 0 : size;
}

char *db_name(const char *wanted)
{
	struct buffer name = { 0 };
	size_t length = strlen(wanted), cut = 0;

	for (size_t at = 0; at < length;) {
		size_t size = usable_character(wanted + at, length - at);

		if (size)
			buffer_add(&name, wanted + at, size);
		else
			buffer_printf(&name, "\\x%02x", (uint8_t)wanted[at]);
		at += size ? size : 1;
		if (name.size <= DB_NAME_MAX - HASH_SUFFIX_LENGTH)
			cut = name.size;
	}
	if (name.size > DB_NAME_MAX || !name.size) {
		name.size = cut;
		buffer_printf(&name, "_%08x", (uint32_t)XXH3_64bits(wanted, length));
	}
	return buffer_string(&name);
}

int db_table_column(const struct db_table *table, const char *name)
{
	for (size_t i = 0; i < table->columns.count; i++)
		if (!strcasecmp(table->columns.items[i].name, name))
			return (int)i;
	return -1;
}

void db_table_add(struct db_table *table, const char *name, enum db_type type, bool required)
{
	AUTO(free) char *wanted = memory_copy_string(name);
	char *usable;

	while (db_table_column(table, usable = db_name(wanted)) >= 0) {
		char *longer = memory_format("field_%s", wanted);

		free(usable);
		free(wanted);
		wanted = longer;
	}
	*VECTOR_ADD(table->columns) = (struct db_column){ usable, type, required };
}

void db_table_free(struct db_table *table)
{
	for (size_t i = 0; i < table->columns.count; i++)
		free(table->columns.items[i].name);
	VECTOR_FREE(table->columns);
	free(table->name);
}

enum db_type db_type_of(enum field_kind kind)
{
	if (kind == FIELD_BYTES)
		return DB_BYTES;
	return kind_is_name(kind) || kind_is_blob(kind) || kind == FIELD_DEVICE ? DB_TEXT
										: DB_INTEGER;
}

void db_quote(struct buffer *out, const char *text, char quote)
{
	buffer_add_char(out, quote);
	for (; *text; text++)
		buffer_add_repeated(out, *text, *text == quote ? 2 : 1);
	buffer_add_char(out, quote);
}

void db_describe(struct buffer *out, const char *name, const struct db_table *table, char quote,
		 const char *const *types)
{
	db_quote(out, name, quote);
	for (size_t i = 0; i < table->columns.count; i++) {
		buffer_add_string(out, i ? ", " : " (");
		db_quote(out, table->columns.items[i].name, quote);
		buffer_printf(out, " %s", types[table->columns.items[i].type]);
	}
	buffer_add_char(out, ')');
}

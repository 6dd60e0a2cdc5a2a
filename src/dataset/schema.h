/* Database tables: their names and columns, which are the same in SQL and in every export. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "event/type.h"

#define DB_NAME_MAX 64 /* bytes; MySQL's limit */

enum db_type {
	DB_INTEGER, /* 64 bits, signed */
	DB_TEXT,    /* any bytes, mostly UTF-8 */
	DB_BYTES,
};

struct db_column {
	char *name;
	enum db_type type;
	bool required; /* never null */
};

struct db_table {
	char *name;
	VECTOR(struct db_column) columns;
};

/*
 * A name that every database takes, once quoted: control characters and what is not UTF-8 read
 * \xNN, and one that is too long ends in a hash. The caller frees it.
 */
char *db_name(const char *wanted);

/* Ignores case, as the databases do. Returns the index, or -1. */
int db_table_column(const struct db_table *table, const char *name);
/* Adds a column, with "field_" before its name for as long as that is taken. */
void db_table_add(struct db_table *table, const char *name, enum db_type type, bool required);
void db_table_free(struct db_table *table);

enum db_type db_type_of(enum field_kind kind);
/* Text between two `quote`s, which are doubled inside it. */
void db_quote(struct buffer *out, const char *text, char quote);
/* `"name" ("column" TYPE, ...)`, as it follows CREATE TABLE. `types` is indexed by db_type. */
void db_describe(struct buffer *out, const char *name, const struct db_table *table, char quote,
		 const char *const *types);

extern const char *const db_sqlite_types[];

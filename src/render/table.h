/* Tables of answers: aligned text for people, or one JSON object or CSV line a row. */
#pragma once

#include "render/value.h"

enum column_flag {
	COLUMN_COUNT = 1,     /* text groups its digits */
	COLUMN_DATA_ONLY = 2, /* text leaves it out */
	COLUMN_TEXT_ONLY = 4, /* JSON and CSV leave it out */
	COLUMN_JSON = 8,      /* a FIELD_TEXT that is JSON already; text leaves it out */
	COLUMN_NUMERAL = 16,  /* a FIELD_TEXT that is a number already, such as 2.5 */
};

struct column {
	const char *key; /* in JSON and CSV; text has it in capitals */
	enum field_kind kind;
	unsigned flags;
	const char *title; /* if text is to have another */
};

struct layout {
	const char *section; /* the value of the key `section`, or NULL for no such key */
	const char *title;   /* a line above it in text, or NULL */
	const struct column *columns;
	size_t count;
};

#define LAYOUT_COLUMNS(array) .columns = (array), .count = ARRAY_COUNT(array)

/* A zeroed cell is null. Kinds that are names or blobs take `text`. */
struct cell {
	bool present;
	uint64_t number;
	struct text text;
};

static inline struct cell cell_number(uint64_t number)
{
	return (struct cell){ true, number };
}

static inline struct cell cell_if(bool present, uint64_t number)
{
	return (struct cell){ present, number };
}

/* Null for NULL. */
static inline struct cell cell_string(const char *text)
{
	return (struct cell){ text != NULL, 0, { text, text ? strlen(text) : 0 } };
}

/* Null for STRING_EMPTY. */
static inline struct cell cell_name(const struct trace *trace, uint64_t id)
{
	const struct string *name = trace_string(trace, id);

	return (struct cell){ id != STRING_EMPTY, 0, { name->text, name->length } };
}

/* Null for ID_UNKNOWN. */
static inline struct cell cell_id(int32_t id)
{
	return cell_if(id != ID_UNKNOWN, (uint64_t)id);
}

/* Appends to `out`, which the caller flushes. Layouts and the style must outlive the table. */
struct table *table_create(struct buffer *out, const struct style *style);
void table_destroy(struct table *table);
DEFINE_AUTO(table_destroy, struct table)

/* CSV has one heading for all sections, so with several, announce each before the first begins. */
void table_announce(struct table *table, const struct layout *layout);
/* The same layout may begin again and again, as for each interval. */
void table_begin(struct table *table, const struct layout *layout);
/* One cell for each column. Text is held back until table_end, to be aligned. */
void table_row(struct table *table, const struct cell *cells);
void table_end(struct table *table);

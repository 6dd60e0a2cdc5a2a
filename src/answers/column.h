/* The columns of a table, and the cells of one row. */
#pragma once

#include "event/batch.h"

enum column_flag {
	COLUMN_COUNT = 1,     /* text groups its digits */
	COLUMN_DATA_ONLY = 2, /* text leaves it out */
	COLUMN_TEXT_ONLY = 4, /* JSON and CSV leave it out */
	COLUMN_JSON = 8,      /* a FIELD_TEXT that is JSON already; text leaves it out */
	COLUMN_NUMERAL = 16,  /* a FIELD_TEXT that is a number already, such as 2.5 */

	/* In an answer, a column with none of these four is a key. */
	COLUMN_SUM = 32,      /* a measure that adds up when rows merge */
	COLUMN_MAX = 64,      /* a measure of which the largest counts */
	COLUMN_LABEL = 128,   /* says more about the row; the latest value counts */
	COLUMN_OF_TASK = 256, /* the answer fills it in from the row's task */

	COLUMN_OPTIONAL = 512, /* in an answer, 0 is null */
	COLUMN_IF_ANY = 1024,  /* in an answer, text leaves it out if no row has a value */
	COLUMN_LATE = 2048,   /* CSV has it after the others, which programs may read by position */
	COLUMN_OF_RUN = 4096, /* differs from run to run, so `diff` does not pair rows by it */
	COLUMN_HIDDEN = COLUMN_DATA_ONLY | COLUMN_TEXT_ONLY,
	COLUMN_TALLY = COLUMN_COUNT | COLUMN_SUM,
};

struct column {
	const char *key; /* in JSON and CSV; text has it in capitals */
	enum field_kind kind;
	unsigned flags;
	const char *title; /* if text is to have another */
};

static inline bool column_is_text(const struct column *column)
{
	return kind_is_name(column->kind) || kind_is_blob(column->kind);
}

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

/* The columns of ktracedump's report. No value has a space in it, so awk can split the lines. */
#pragma once

#include "cli/compat/ktracedump_records.h"

#define DUMP_COLUMNS 40

enum column_group {
	GROUP_OTHER,
	GROUP_DEFAULT,
	GROUP_ARGUMENTS,
	GROUP_GLOBALS,
};

struct dump_column {
	const char *name;
	enum column_group group;
	const char *format; /* as printf would have it; the width and the '-' in it are obeyed */
	const char *about;
	enum column_source {
		FROM_NOTHING,
		FROM_LINE_TYPE,
		FROM_SEQUENCE,
		FROM_SEQUENCE_ON_CPU,
		FROM_CPU,
		FROM_PID,
		FROM_TID,
		FROM_COMM,
		FROM_TIME,
		FROM_SECONDS,
		FROM_ELAPSED,
		FROM_MICROSECONDS,
		FROM_NUMBER,
		FROM_HEX,
		FROM_NAME,
		FROM_FLAGS,
		FROM_ARGUMENT_COUNT,
		FROM_SYMBOLIC_ARGUMENT,
		FROM_ARGUMENTS,
	} source;
	unsigned field; /* of func.entry, for the sources that need one */
};

extern const struct dump_column dump_columns[DUMP_COLUMNS];

/* By name in any case, or by number from 1. */
const struct dump_column *dump_column_find(const char *name, struct error *err);
/* Appends the value, or "-" if the record has none. */
void dump_column_add(struct buffer *out, const struct dump_column *column,
		     const struct call_records *records, const struct call_record *record);
/* For a column of numbers, gives one that sorts as the values do. Returns false for one of text. */
bool dump_column_key(const struct dump_column *column, const struct call_records *records,
		     const struct call_record *record, uint64_t *key);

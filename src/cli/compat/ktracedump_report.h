/* Lays out ktracedump's report: the header, then lines that begin with a letter for awk. */
#pragma once

#include <regex.h>

#include "base/output.h"
#include "cli/compat/ktracedump_columns.h"

struct dump_filter {
	const struct dump_column *column;
	regex_t regex;
	bool inverted;
};

struct dump_layout {
	bool shown[DUMP_COLUMNS];
	VECTOR(struct dump_filter *) filters;
	const struct dump_column *order; /* or NULL for one section for each CPU */
	bool descending;
};

/* "COLUMN:FLAGS:REGEXP", where the flags are egrep's v, i, w and x. */
int dump_layout_add_filter(struct dump_layout *layout, const char *text, struct error *err);
void dump_layout_free(struct dump_layout *layout);

void dump_add_header(struct buffer *out, const struct trace *trace, const char *origin);
/* One F line for each column that is shown. */
void dump_add_columns(struct buffer *out, const struct dump_layout *layout);
/* `names` has one function a line. */
void dump_add_functions(struct buffer *out, char *names);
/* Filters and sorts them in place. */
int dump_print_records(struct output *out, const struct dump_layout *layout,
		       struct call_records *records, struct error *err);

/*
 * A trace as a set of tables that can be read any number of times. Each scan opens the files anew,
 * so that its subscription is its own. Any input but plain .ktr files is first copied to a
 * temporary one.
 */
#pragma once

#include <signal.h>

#include "dataset/schema.h"
#include "event/keys.h"
#include "render/table.h"
#include "stages/pipeline.h"

enum table_content {
	/* The columns are COMMON_KEYS, all of the type's fields in order, and the other keys. */
	CONTENT_TYPE,
	CONTENT_EVENTS,
	CONTENT_TASKS,
	CONTENT_INFO,
};

struct data_table {
	struct db_table schema;
	enum table_content content;
	const struct event_type *type; /* for CONTENT_TYPE; of the dataset's own trace */
	uint64_t rows_guess;
};

#define TABLE_COLUMNS_MAX (ALL_KEYS + FIELDS_MAX)

/* In a table of events or results, the key that a column holds, or -1 if it holds a field. */
static inline int data_table_key(const struct data_table *table, unsigned column)
{
	if (column < COMMON_KEYS)
		return (int)column;
	unsigned fields = table->type ? table->type->field_count : 0;

	return column < COMMON_KEYS + fields ? -1 : (int)(column - fields);
}

static inline enum field_kind data_table_kind(const struct data_table *table, unsigned column)
{
	int key = data_table_key(table, column);

	return key >= 0 ? common_keys[key].kind : table->type->fields[column - COMMON_KEYS].kind;
}

struct dataset {
	/* Surveyed. It also gathers the damage that scans meet. */
	struct trace *trace;
	/* trace_info comes last, so that an export ends with it. */
	VECTOR(struct data_table) tables;
	uint64_t events;                   /* as `info` counts them: without trace.lost */
	const volatile sig_atomic_t *stop; /* ends a scan with an error; or NULL */
	struct catalog *catalog;           /* see catalog.h */

	struct words paths;
	const struct selection *selection;
	struct output *spool;
	bool explained; /* a pass has said what the selection did not find */
	char spool_path[32];
};

/* The trace, the selection and the text of the paths must outlive the dataset. */
struct dataset_input {
	struct source *source; /* open, and not read yet */
	struct pipeline
		*pipeline; /* for a live source, with the subscription to capture; else NULL */
	const struct words *paths; /* what would open the source again, or NULL */
	const struct selection *selection;
	const volatile sig_atomic_t *stop;
};

/* Reads the source to its end, unless it is surveyed already and can be opened again. */
struct dataset *dataset_open(const struct dataset_input *input, struct error *err);
void dataset_close(struct dataset *dataset);
DEFINE_AUTO(dataset_close, struct dataset)

/* "syscall_entry", "sched__sched_switch"; the caller frees it. */
char *dataset_table_name(const struct event_type *type);

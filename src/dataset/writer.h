/*
 * The one way into a database: declare tables, add rows to them in any order, and finish. Until
 * it has finished, nothing in the database looks like a whole load.
 */
#pragma once

#include "base/error.h"
#include "dataset/schema.h"
#include "render/table.h"

/* The first member of each kind of writer. Set `ops`, and zero the rest. */
struct table_writer {
	const struct table_writer_ops *ops;
	VECTOR(struct written_table *) tables;
	size_t held_bytes;
};

struct written_table {
	const struct db_table *schema;
	size_t number;
	uint64_t rows;      /* added before the current one */
	struct buffer held; /* encoded rows that wait to be sent */
	uint64_t held_rows;
	void *own; /* the writer's */
};

struct table_writer_ops {
	int (*create)(struct table_writer *writer, struct written_table *table, struct error *err);
	/* Writes one row, or appends it to table->held. */
	int (*add)(struct table_writer *writer, struct written_table *table,
		   const struct cell *cells, struct error *err);
	/* Optional. Sends table->held, which is not empty. */
	int (*send)(struct table_writer *writer, struct written_table *table, struct error *err);
	size_t send_bytes; /* how much is worth sending */
	/* Optional. All rows have been sent, the last table's after all the others. */
	int (*finish)(struct table_writer *writer, struct error *err);
	/* Optional. Frees table->own. */
	void (*forget)(struct written_table *table);
	/* Takes back an unfinished load, as far as it can, and frees the writer. */
	void (*close)(struct table_writer *writer);
};

/* The schema must stay in place until the writer has finished. */
struct written_table *table_writer_create(struct table_writer *writer,
					  const struct db_table *schema, struct error *err);
/* One cell for each column. */
int table_writer_add(struct table_writer *writer, struct written_table *table,
		     const struct cell *cells, struct error *err);
int table_writer_finish(struct table_writer *writer, struct error *err);
void table_writer_close(struct table_writer *writer);
DEFINE_AUTO(table_writer_close, struct table_writer)

/*
 * The one way into a database: declare tables, add rows to them in any order, and finish. Until
 * it has finished, nothing in the database looks like a whole load.
 */
#pragma once

#include "base/error.h"
#include "dataset/schema.h"
#include "render/table.h"

/* A table's rows on their way to the server, while the next are made. */
struct insert {
	const struct written_table *table;
	struct buffer rows;
	uint64_t count;
};

/* The first member of each kind of writer. Set `ops`, and zero the rest. */
struct table_writer {
	const struct table_writer_ops *ops;
	VECTOR(struct written_table *) tables;
	size_t held_bytes;
	struct sender *sender; /* while an insert is under way */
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
	/*
	 * Optional. It runs on another thread, one at a time, and beside `add`. So that must call
	 * table_writer_await before it uses the connection.
	 */
	int (*send)(struct table_writer *writer, const struct insert *insert, struct error *err);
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
/* Waits for the insert that is under way, if any, and gives its result. */
int table_writer_await(struct table_writer *writer, struct error *err);
/* The same after a failure, so that the schemas may go. */
void table_writer_halt(struct table_writer *writer);
int table_writer_finish(struct table_writer *writer, struct error *err);
void table_writer_close(struct table_writer *writer);
DEFINE_AUTO(table_writer_close, struct table_writer)

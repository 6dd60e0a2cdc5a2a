/* The tables of `lket-b2a -m`, with the original's names and order of columns. */
#pragma once

#include "dataset/writer.h"
#include "import/lket/record.h"

/* Borrows the writer. Finish that before destroying this. */
struct lket_database *lket_database_create(struct table_writer *writer,
					   const struct lket_header *header, struct error *err);
void lket_database_destroy(struct lket_database *database);
DEFINE_AUTO(lket_database_destroy, struct lket_database)

int lket_database_add_name(struct lket_database *database, int32_t pid, const char *name,
			   struct error *err);
int lket_database_add(struct lket_database *database, const struct lket_record *record,
		      struct error *err);

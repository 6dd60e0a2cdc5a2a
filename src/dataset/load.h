/* Copies all the tables of a dataset into a database. */
#pragma once

#include "dataset/dataset.h"
#include "dataset/writer.h"

struct load_progress {
	uint64_t rows, events, all_events;
};

typedef void load_reporter(const struct load_progress *progress);

/* Declares the tables alone. */
int load_create_tables(struct dataset *dataset, struct table_writer *writer, struct error *err);
/* Declares and fills them, and finishes the writer. `report` is called after each batch. */
int load_dataset(struct dataset *dataset, struct table_writer *writer, load_reporter *report,
		 struct error *err);

/* From a reading command's input to tables, for `sql` and for the exports to databases. */
#pragma once

#include "cli/reading.h"
#include "dataset/dataset.h"
#include "dataset/writer.h"

/* Reads a live input to its end, with what `record` would take and what has been asked for. */
struct dataset *reading_dataset(struct reading *reading, struct error *err);
/* Fills a database, with a progress bar. */
int load_with_progress(struct dataset *dataset, struct table_writer *writer, struct error *err);

/* From a reading command's input to tables, for `sql` and for the exports to databases. */
#pragma once

#include "cli/reading.h"
#include "dataset/load.h"

/* Reads a live input to its end, with what `record` would take and what has been asked for. */
struct dataset *reading_dataset(struct reading *reading, struct error *err);
/* A bar on a terminal. */
void show_load_progress(const struct load_progress *progress);

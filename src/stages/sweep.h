/*
 * Lets a reader or a recorder run for ever, by freeing the names and tasks that nobody holds. See
 * trace_add_holder for how something says what it holds.
 */
#pragma once

#include "event/source.h"
#include "store/writer.h"

/*
 * Between batches: sweeps the trace if it has grown enough, and the source allows it. `writer`,
 * unless NULL, first ends its chunk. Returns 1 if it swept, or 0, or -1.
 */
int sweep_if_due(struct source *source, struct ktr_writer *writer, struct error *err);

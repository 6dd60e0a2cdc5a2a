/* Block events as one merged blktrace file: version 1, little-endian, in time order. */
#pragma once

#include "stages/pipeline.h"

/*
 * States its subscription on the pipeline. With `one_cpu` every record says CPU 0, as blkparse
 * requires of a file that is named as CPU 0's.
 */
struct blk_writer *blk_writer_create(struct pipeline *pipeline, struct trace *trace, bool one_cpu);
void blk_writer_destroy(struct blk_writer *writer);
DEFINE_AUTO(blk_writer_destroy, struct blk_writer)

/* Appends the records of the events from `first` up to `end`. */
void blk_writer_add(struct blk_writer *writer, struct buffer *out, const struct batch *batch,
		    uint32_t first, uint32_t end);

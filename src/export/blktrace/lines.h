/* Block events as the lines that blkparse prints by default. */
#pragma once

#include "stages/pipeline.h"

/* States its subscription on the pipeline. */
struct blkparse_lines *blkparse_lines_create(struct pipeline *pipeline);
void blkparse_lines_destroy(struct blkparse_lines *lines);
DEFINE_AUTO(blkparse_lines_destroy, struct blkparse_lines)

/* Appends the lines of the events from `first` up to `end`. */
void blkparse_lines_add(struct blkparse_lines *lines, struct buffer *out, const struct batch *batch,
			uint32_t first, uint32_t end);

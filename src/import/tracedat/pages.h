/* One CPU's pages in a trace.dat, as a stream. */
#pragma once

#include "ftrace/merge.h"
#include "import/tracedat/file.h"

/* The file outlives the stream. */
struct ftrace_stream *dat_pages_open(struct dat_file *file, const struct dat_buffer *buffer,
				     const struct dat_cpu *cpu);
void dat_pages_close(struct ftrace_stream *stream);

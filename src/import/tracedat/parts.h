/* Hands what a trace.dat says about its kernel to the decoder. A bad part is reported as damage. */
#pragma once

#include "ftrace/decoder.h"
#include "import/tracedat/file.h"

/* Formats, task names and constant strings. */
void dat_describe_kernel(struct dat_file *file, struct ftrace_decoder *decoder);
void dat_read_symbols(struct dat_file *file, struct symbols *symbols);
/* The symbols and strings, where they were in the boot before the file was made. */
void dat_read_last_boot(struct dat_file *file, struct symbols *symbols,
			struct ftrace_decoder *decoder);

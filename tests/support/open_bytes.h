/* Opens a fuzz target's input as a trace. */
#pragma once

#include "import/importer.h"

/* NULL if it is none. Dump files are passed over: their parser is libkdumpfile, in a child. */
struct source *open_bytes(struct trace *trace, const void *data, size_t size, bool raw);

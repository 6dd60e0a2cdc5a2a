/* LKET's per-CPU files as a source. */
#pragma once

#include "event/source.h"
#include "import/lket/reader.h"

/* The records behind a source from import_open, or NULL if it is of another format. */
struct lket_reader *lket_reader_of(struct source *imported);

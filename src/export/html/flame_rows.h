/* Flame graphs, cut down to what a page can show. */
#pragma once

#include "answers/flames/flames.h"
#include "export/html/rows.h"

/* The graphs that the page can have of this trace. Call it once the events have been asked for. */
struct flames *page_flames_create(struct pipeline *pipeline, struct trace *trace);
/* Finishes them, and writes the widest frames of each, depth first. */
void page_flames_write(struct flames *flames, const struct trace *trace, struct page_rows *rows);

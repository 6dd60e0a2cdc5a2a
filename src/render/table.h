/* Tables of answers: aligned text for people, or one JSON object or CSV line a row. */
#pragma once

#include "answers/column.h"
#include "render/value.h"

/* Appends to `out`, which the caller flushes. Layouts and the style must outlive the table. */
struct table *table_create(struct buffer *out, const struct style *style);
void table_destroy(struct table *table);
DEFINE_AUTO(table_destroy, struct table)

/* CSV has one heading for all sections, so with several, announce each before the first begins. */
void table_announce(struct table *table, const struct layout *layout);
void table_announce_key(struct table *table, const char *key);
/* The same layout may begin again and again, as for each interval. */
void table_begin(struct table *table, const struct layout *layout);
/* One cell for each column. Text is held back until table_end, to be aligned. */
void table_row(struct table *table, const struct cell *cells);
void table_end(struct table *table);

/* The page's tables: every section of a summary, the owners of I/O, and the slowest calls and I/Os.
 */
#pragma once

#include "export/html/rows.h"

/* States its subscription, and borrows the axis. */
struct page_tables *page_tables_create(const struct answer_options *options,
				       const struct axis *axis);
void page_tables_destroy(struct page_tables *tables);

void page_tables_add(struct page_tables *tables, const struct batch *batch,
		     const struct step_runs *runs);
/* The steps of the axis have doubled in length. */
void page_tables_fold(struct page_tables *tables);
/* Finishes and gives an answer that is not `divisible`, such as "disks". */
struct answer *page_tables_finish(struct page_tables *tables, const char *section);
/* Call it once. The tables share the room until the page has grown to `limit`. */
void page_tables_write(struct page_tables *tables, size_t limit, struct page_rows *rows);

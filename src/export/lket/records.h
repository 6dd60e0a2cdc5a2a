/* Any trace as LKET's records: an LKET trace's own, or those made from another's events. */
#pragma once

#include "event/source.h"
#include "import/lket/record.h"

/* Borrows a source from import_open that has not been read. */
struct lket_records *lket_records_open(struct source *source, struct error *err);
void lket_records_close(struct lket_records *records);
DEFINE_AUTO(lket_records_close, struct lket_records)

const struct lket_header *lket_records_header(const struct lket_records *records);
/* Returns 1 and a record that is good until the next call; or 0 at the end; or -1. */
int lket_records_next(struct lket_records *records, const struct lket_record **record,
		      struct error *err);

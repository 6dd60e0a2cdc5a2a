/* Merges the per-CPU files of an LKET trace into one run of records. */
#pragma once

#include "base/input.h"
#include "import/lket/record.h"

/* Borrows the inputs. Damage is reported on the trace. */
struct lket_reader *lket_reader_open(struct trace *trace, struct input *const *inputs, size_t count,
				     struct error *err);
void lket_reader_close(struct lket_reader *reader);
DEFINE_AUTO(lket_reader_close, struct lket_reader)

const struct lket_header *lket_reader_header(const struct lket_reader *reader);
/* The stamp that times count from. */
int64_t lket_reader_start(const struct lket_reader *reader);
/*
 * Before the first record: merge as the original converter did, by stamp and then by the order of
 * the inputs. Otherwise it is by true time and then by CPU, whatever the order of the inputs.
 */
void lket_reader_use_original_order(struct lket_reader *reader);

/* The next record that is not a registration, good until the next call; or NULL at the end. */
const struct lket_record *lket_reader_next(struct lket_reader *reader);

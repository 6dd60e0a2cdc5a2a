/* Turns LKET's records into events: built-in ones where one matches, and `lket.NAME` otherwise. */
#pragma once

#include "import/lket/record.h"

/* With `raw`, no record becomes a built-in event. */
struct lket_translation *lket_translation_create(struct trace *trace,
						 const struct lket_header *header, bool raw);
void lket_translation_destroy(struct lket_translation *translation);

int lket_translate(struct lket_translation *translation, const struct lket_record *record,
		   struct batch *batch, struct error *err);

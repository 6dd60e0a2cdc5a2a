/* The kinds of record that a trace registers, and the decoding of payloads by them. */
#pragma once

#include "base/cursor.h"
#include "import/lket/record.h"

/* A zeroed one is empty. */
struct lket_kinds {
	VECTOR(struct lket_kind *) by_id;
	size_t count;
};

void lket_kinds_free(struct lket_kinds *kinds);
/* Adds one that has not been registered. */
struct lket_kind *lket_kinds_get(struct lket_kinds *kinds, uint32_t id);
/* Takes in a record of group 1. An error leaves the kind as it was. */
int lket_kinds_register(struct lket_kinds *kinds, uint32_t id, struct cursor payload,
			struct error *err);

/* Fills in a record's values. `payload` is the system's part and then the user's. */
void lket_decode(struct lket_record *record, struct cursor payload, size_t system_size);

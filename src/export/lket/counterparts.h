/* Makes LKET records of events: with LKET's numbers and fields where it had such an event. */
#pragma once

#include "import/lket/record.h"

/* A zeroed one is ready. */
struct counterparts {
	VECTOR(struct counterpart_kind) by_type;
	size_t kind_count;
	struct lket_record record;
};

void counterparts_free(struct counterparts *counterparts);
/* Good until the next call. */
const struct lket_record *counterpart_of(struct counterparts *counterparts,
					 const struct batch *batch, uint32_t event);

/* Spreads slices that overlap over several tracks, since those on one track must nest. */
#pragma once

#include "export/perfetto/packets.h"

/* Set `parent` and `name`, and zero the rest. */
struct lanes {
	track_id parent;
	const char *name;
	VECTOR(track_id) tracks;
	/* A binary tree from index 1. Leaves are when each lane is free, nodes the earliest below.
	 */
	int64_t *free_at;
	size_t leaves;
};

/* The first track that is free from `begin` on. It is then busy until `end`. */
track_id lanes_take(struct lanes *lanes, struct packets *packets, int64_t begin, int64_t end);
void lanes_free(struct lanes *lanes);

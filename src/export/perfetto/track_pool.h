/* Spreads slices that overlap over several tracks, since those on one track must nest. */
#pragma once

#include "export/perfetto/packets.h"

/* Set `parent` and `name`, and zero the rest. */
struct track_pool {
	track_id parent;
	const char *name;
	VECTOR(track_id) tracks;
	/* A binary tree from index 1. A leaf is when its track is free, a node the earliest below.
	 */
	int64_t *free_at;
	size_t leaves;
};

/* The first track that is free from `begin` on. It is then busy until `end`. */
track_id track_pool_take(struct track_pool *pool, struct packets *packets, int64_t begin,
			 int64_t end);
void track_pool_free(struct track_pool *pool);

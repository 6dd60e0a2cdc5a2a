/* The rows of one type that wait for their chunk to end, gathered and coded a column at a time. */
#pragma once

#include "event/batch.h"
#include "store/dictionary.h"

struct pending_column {
	struct buffer data; /* numbers as they are; names and blobs already coded */
	uint32_t names;     /* distinct ones so far */
	uint32_t last_new;  /* the chunk's number for the latest of them */
};

/* Set `type`, and zero the rest. */
struct pending_rows {
	const struct event_type *type;
	uint32_t count;
	uint32_t keys;           /* how many of the chunk's keys have this type */
	uint64_t in_all, in_any; /* the fields that all the rows have, and that any has */
	struct buffer masks, contexts, row_keys;
	struct pending_column columns[FIELDS_MAX];
};

#define PICKED_ROWS_MAX 2048 /* at a time */

/* A row of a batch, and the number of its key among those of its type. */
struct picked_row {
	uint32_t row, key;
};

/* Returns at least as much as the rows can add to a chunk, not counting new names. */
size_t pending_rows_add(struct pending_rows *pending, const struct batch *batch,
			const struct picked_row *picked, size_t count,
			struct dictionary_writer *dictionary);
/* Appends the masks and the columns to a chunk, and empties them. */
void pending_rows_write(struct pending_rows *pending, struct packer *packer, struct buffer *chunk,
			struct buffer *content, struct buffer *scratch);
void pending_rows_free(struct pending_rows *pending);

/*
 * The codec for a column of numbers. Each column of each chunk takes whichever prediction leaves
 * the fewest bits, drops the low bits that are zero throughout, and is written as varints.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

/* Stored in the file. */
enum prediction {
	PREDICT_NOTHING,
	PREDICT_ZERO,       /* for small negative numbers */
	PREDICT_BY_CONTEXT, /* the last value with the same context, or simply the last value */
	PREDICT_BY_KEY,     /* the last value of the same task on the same CPU */
	PREDICTIONS,
};

/* Each row's number among `count` groups. Without `of_row`, all rows are one group. */
struct grouping {
	const uint32_t *of_row;
	size_t count;
};

/* Which rows of a type have a field. */
struct presence {
	const uint64_t *masks;
	uint64_t bit;
	size_t rows;
	bool in_all; /* if it is set, a reader need not look at the masks */
};

/* `values` holds those of the rows that have one. `scratch` is for the codec's own use. */
void numbers_encode(struct buffer *out, const uint64_t *values, size_t count,
		    struct presence presence, struct grouping contexts, struct grouping keys,
		    struct buffer *scratch);
/* The prediction that a coded column uses, so that its grouping can be made ready. */
enum prediction numbers_prediction(struct cursor in);
/* `values` has a place for every row. */
bool numbers_decode(struct cursor in, uint64_t *values, struct presence presence,
		    struct grouping grouping, struct buffer *scratch);

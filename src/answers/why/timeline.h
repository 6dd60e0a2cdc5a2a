/*
 * Labelled stretches of time, in order and without overlap, at about four bytes each. They are
 * varints, with an index entry now and then, so that a cursor finds any time quickly.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

/* The label of all time that no stretch covers. */
#define LABEL_NONE 0

struct stretch {
	int64_t start, end;
	uint32_t label;
};

/* A stretch, and where the next one is stored. */
struct timeline_cursor {
	struct stretch stretch;
	size_t next;
};

struct timeline_mark {
	int64_t start;
	size_t offset;
};

/* A zeroed one is empty. */
struct timeline {
	struct buffer bytes;
	VECTOR(struct timeline_mark) marks;
	uint64_t count;
	int64_t end;
	struct timeline_cursor last_found;
	struct stretch open; /* follows the last, until more is added */
};

/* What lies before the end of the last stretch is cut off. */
void timeline_add(struct timeline *timeline, int64_t start, int64_t end, uint32_t label);
/* The same for one that goes on, and will be added again when it has ended. */
void timeline_add_open(struct timeline *timeline, int64_t start, int64_t end, uint32_t label);
/* The stretch that holds a time. It is fastest for times that rise. */
struct stretch timeline_at(struct timeline *timeline, int64_t time);
void timeline_free(struct timeline *timeline);

/*
 * The files that are read as one trace, surveyed and put in order.
 *
 * They are of one recording, or are the numbered parts of several in a row, as a recorder leaves
 * them that is restarted. Each recording has its own task and I/O numbers, and after a reboot its
 * own clock. So the later ones are moved: in time, to where the wall clock puts them on the first
 * one's clock; and in their numbers, to a range of their own.
 */
#pragma once

#include "store/index.h"

/* How a part stands to the one before it. */
enum part_join {
	PART_FOLLOWS, /* as far as the survey can tell */
	PART_AFTER_MISSING_FILE,
	PART_AFTER_RESTART,
};

/* All times are on the trace's clock, those of the index too. */
struct part {
	struct input *in;
	bool identified; /* it has a header, from which the next two are */
	struct buffer header_body;
	struct ktr_header header;

	struct index index;
	bool indexed;  /* the index has all of its chunks: it was stored, or made by a scan */
	bool finished; /* it was stored */
	bool growing;  /* a recorder is writing it, and has got as far as `scanned_bytes` */
	uint64_t scanned_bytes;
	struct buffer scanned_facts; /* the latest */

	enum part_join join;
	uint32_t recording; /* from 0 */
	int64_t shift;      /* what is added to its own times */
	int64_t start, end; /* TIME_MIN and TIME_MAX if they are not known */
};

struct parts {
	VECTOR(struct part) all;
};

/* Fills in the trace's info and types too. Borrows the inputs, and leaves each at its start. */
int parts_survey(struct parts *parts, struct trace *trace, struct input *const *inputs,
		 size_t count, struct error *err);
void parts_free(struct parts *parts);

/* Moves the events of one of its chunks into the trace's times and numbers. */
void part_place_events(const struct part *part, struct batch *batch);

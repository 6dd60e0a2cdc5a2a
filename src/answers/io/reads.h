/*
 * Puts read calls together with the block events between their entry and return, and with the
 * I/O that each caused or waited for.
 *
 * A call caused what its thread queued meanwhile, and what that became on lower layers. It waited
 * for a read that ended meanwhile and held bytes that it asked for, whoever queued that, and for
 * what it caused that is no file's data.
 */
#pragma once

#include "stages/pipeline.h"

/* The least number of past block events that are kept for calls that have yet to return. */
#define READS_HISTORY (1 << 17)

/* An event or a result, in a batch that the module keeps. */
struct kept {
	const struct batch *batch;
	uint32_t index;
};

struct read_io {
	struct kept row; /* of `ios` */
	bool caused, waited;
};

struct read_event {
	struct kept event;
	struct kept ended; /* the first queued of the I/Os that it ended, if `batch` is set */
	bool caused, waited;
};

struct read_call {
	struct kept call; /* the file.read */
	int64_t entry, end;
	/* Both are empty for a call that neither caused I/O nor waited for any. */
	VECTOR(struct read_io) ios;
	VECTOR(struct read_event) events;
	bool cut; /* its first events were no longer kept */
};

/* States its subscription and starts the pipeline, whose selection then applies to the calls. */
struct reads *reads_create(struct pipeline *pipeline, struct trace *trace, struct error *err);
void reads_destroy(struct reads *reads);
DEFINE_AUTO(reads_destroy, struct reads)

/* Keeps only calls on files that match a path, a name or a glob. The text must outlive it. */
void reads_select_file(struct reads *reads, const char *pattern);

/* Takes a batch. Take all that reads_next gives before adding another. */
void reads_add(struct reads *reads, const struct batch *batch);
/* The input has ended, so no call waits for its readahead any more. */
void reads_finish(struct reads *reads);
/* The next call, in the order of their returns; or NULL. It is good until the next one. */
const struct read_call *reads_next(struct reads *reads);

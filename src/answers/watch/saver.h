/* Writes the stretches of a trace around the hits, from a history that reaches back to their
 * causes. */
#pragma once

#include "answers/watch/history.h"
#include "answers/watch/hit_files.h"

/* Set `capacity`, and `writer` or `files`, and zero the rest. */
struct saver {
	struct ktr_writer *writer;
	uint64_t capacity; /* how many events it keeps */
	struct hit_files
		*files; /* a file for each stretch; `writer` is then that of the open one */
	struct history history;
	struct batch *out;
	bool begun;
	uint64_t next; /* the number of the first event that is not written */
	int64_t since; /* where the open one of `files` begins */
	int64_t until; /* where the last stretch ends */
};

/* Takes in a batch's events, and goes on with a stretch that had not ended. */
int saver_add(struct saver *saver, const struct batch *batch, struct error *err);
/*
 * Writes what it has from `since` to `until`, both included, and the rest as it comes. Stretches
 * may overlap, and must come in the order of their hits.
 */
int saver_save(struct saver *saver, int64_t since, int64_t until, struct error *err);
/* Whether a stretch from `since` on is in no danger of being dropped from the history. */
bool saver_can_wait(const struct saver *saver, int64_t since);
/* Makes the open one of `files` whole. */
int saver_finish(struct saver *saver, struct error *err);
void saver_free(struct saver *saver);

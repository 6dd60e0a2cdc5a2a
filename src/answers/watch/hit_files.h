/* A folder with one recording for each hit, or for each run of hits, of which the newest stay. */
#pragma once

#include "store/writer.h"

/* Set the first three members, and zero the rest. */
struct hit_files {
	const char *folder; /* ends in a slash */
	uint64_t keep;      /* or 0 for all */
	void (*on_saved)(const char *path);
	char *path; /* of the open file */
};

/* Makes the folder if it is missing, and fails unless files can be made in it. */
int hit_files_prepare(const struct hit_files *files, struct error *err);
/* Begins a file that is named after this time in the trace. */
struct ktr_writer *hit_files_open(struct hit_files *files, struct trace *trace, int64_t time,
				  struct error *err);
/* Finishes and destroys that writer, and removes the files that are now too many. */
int hit_files_close(struct hit_files *files, struct ktr_writer *writer, struct error *err);

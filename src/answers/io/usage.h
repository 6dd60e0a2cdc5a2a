/* Adds up the bytes queued on each device, by owner or by file. */
#pragma once

#include "stages/pipeline.h"

enum usage_key {
	USAGE_BY_OWNER,
	USAGE_BY_FILE
};

struct usage_row {
	uint64_t device;
	string_id kind;
	task_info_id owner; /* by owner; TASK_INFO_NONE for what has none */
	uint64_t inode;     /* by file; 0 if it is not known */
	string_id path;     /* by file; STRING_EMPTY if it is not known */
	uint64_t read_bytes, write_bytes;
};

/* States its subscription on the pipeline. */
struct usage *usage_create(struct pipeline *pipeline, struct trace *trace, enum usage_key key);
void usage_destroy(struct usage *usage);
DEFINE_AUTO(usage_destroy, struct usage)

/* Counts the events from `first` up to `end`. Those of other types are passed over. */
void usage_add(struct usage *usage, const struct batch *batch, uint32_t first, uint32_t end);
/* Most bytes first. The caller may reorder them; they are good until the next call. */
struct usage_row *usage_rows(struct usage *usage, size_t *count);
/* Begins a new interval. */
void usage_clear(struct usage *usage);
/* Whether any I/O came without extents, and so was charged to the task that queued it. */
bool usage_lacks_owners(const struct usage *usage);

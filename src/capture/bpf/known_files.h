/* The path by which each file was last used, so that its disk I/O can be named later. */
#pragma once

#include "capture/bpf/disk_record.h"
#include "event/trace.h"

struct known_file {
	uint64_t inode;
	string_id path;
	enum path_source source;
};

/* Two generations, so that the files of long ago can be forgotten in one step. */
struct file_generation {
	struct map by_id; /* to an index */
	VECTOR(struct known_file) files;
};

struct known_files {
	const struct map *pinned; /* its keys are the files that must not be forgotten */
	struct file_generation young, old;
};

void known_files_free(struct known_files *known);
void known_files_keep(const struct known_files *known, struct trace *trace);

/* A path that was worked out from the inode does not replace one that a task has used. */
void known_files_note(struct known_files *known, uint64_t file_id, struct known_file file);
/* Good until the next note; or NULL. */
const struct known_file *known_files_find(const struct known_files *known, uint64_t file_id);

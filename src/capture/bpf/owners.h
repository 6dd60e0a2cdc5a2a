/* Says which task and which file are behind the bytes of a bio. */
#pragma once

#include "base/buffer.h"
#include "capture/bpf/dirty.h"
#include "capture/bpf/disk_record.h"
#include "capture/bpf/threads.h"

enum extent_kind {
	KIND_UNKNOWN,
	KIND_DATA,
	KIND_METADATA,
	KIND_JOURNAL,
	KIND_SWAP,
	EXTENT_KINDS,
};

struct extent {
	uint64_t file_id; /* or 0, and then the inode, the offset and the path are not known */
	uint64_t inode;
	int64_t offset; /* or -1 */
	string_id path;
	uint32_t bytes;
	task_info_id owner;
	uint8_t kind;
	bool of_scope;
};

struct extents {
	struct extent *items;
	size_t count, capacity;
};

struct known_file {
	uint64_t inode;
	string_id path;
};

/* Two generations, so that the files of long ago can be forgotten in one step. */
struct file_generation {
	struct map by_id; /* to an index */
	VECTOR(struct known_file) files;
};

struct owners {
	struct trace *trace;
	bool for_processes; /* else every task counts as the scope's */
	struct dirty_table dirty;
	struct file_generation young, old;
	uint64_t last_id; /* what was put into `young` last, which mostly comes again at once */
	string_id last_path;
	struct buffer text;
};

void owners_free(struct owners *owners);
void owners_keep(const struct owners *owners);

/* A thread has opened a file, or begins a call on it, by this path. */
void owners_note_file(struct owners *owners, const struct pending_call *call);
const struct known_file *owners_find_file(const struct owners *owners, uint64_t file_id);

/* A write call of the thread has returned after `bytes`. */
void owners_note_write(struct owners *owners, const struct thread *thread, uint64_t bytes);
/* The thread has turned a clean folio dirty. */
void owners_note_dirtier(struct owners *owners, const struct thread *thread,
			 struct page_range folio, bool of_device);

/* Who submits a bio, and what the record says about it. */
struct submission {
	const struct disk_record *record;
	const struct thread *thread; /* NULL for the recorder */
};

/* Adds the extents of one run. `name` is the inode's bare name, if there is one. */
void owners_add_extents(struct owners *owners, const struct submission *bio, const struct run *run,
			string_id name, struct extents *extents);

/* Adds an extent, or lengthens the last one if it goes on from there. */
void extents_add(struct extents *extents, const struct extent *extent);

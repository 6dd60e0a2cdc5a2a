/* The division of an I/O's bytes by owner and file. */
#pragma once

#include "event/trace.h"

enum extent_kind {
	KIND_UNKNOWN,
	KIND_DATA,
	KIND_METADATA,
	KIND_JOURNAL,
	KIND_SWAP,
	EXTENT_KINDS,
};

/* Why an extent is of KIND_UNKNOWN. docs/disk-io.md explains each to users. */
enum unknown_reason {
	REASON_KERNEL_PAGES,
	REASON_KERNEL_THREAD,
	REASON_BEFORE_START,
	REASON_UNTRACED,
	REASON_THROTTLED,
	REASON_LOST,
	REASON_TABLE_FULL,
	REASON_RECORDER,
	UNKNOWN_REASONS,
};

extern const char *const extent_kind_names[EXTENT_KINDS];
extern const char *const unknown_reason_names[UNKNOWN_REASONS];

struct extent {
	uint64_t file_id; /* or 0, and then the inode, the offset and the path are not known */
	uint64_t inode;
	int64_t offset; /* or -1 */
	string_id path;
	uint32_t bytes;
	task_info_id owner;
	uint8_t kind;
	uint8_t reason;
	bool of_scope;
};

struct extents {
	struct extent *items;
	size_t count, capacity;
};

/* Adds an extent, or lengthens the last one if it goes on from there. */
void extents_add(struct extents *extents, const struct extent *extent);
/* Adds `bytes` of `from`, after the first `skip`. Returns how many there were. */
uint32_t extents_add_part(struct extents *extents, const struct extents *from, uint64_t skip,
			  uint32_t bytes);
/*
 * Adds `bytes` that were made from all of `from`, as by compression, in the same proportions and
 * without offsets.
 */
void extents_add_scaled(struct extents *extents, const struct extents *from, uint32_t bytes);
uint64_t extents_bytes(const struct extents *extents);

/* The fields of the block events. */
#pragma once

#include "event/type.h"

/* All block events but block.extent begin with these. */
enum {
	BLOCK_DEVICE,
	BLOCK_SECTOR,
	BLOCK_BYTES,
	BLOCK_OP,       /* read, write, discard, flush or other */
	BLOCK_RW,       /* blkparse's letters */
	BLOCK_SEQUENCE, /* only if imported from blktrace */
	/*
	 * Kernel identities, only from live capture: numbers that no other I/O (a bio on one layer)
	 * or request in the trace has.
	 */
	BLOCK_IO,
	BLOCK_REQUEST,
	BLOCK_OWN_FIELDS,
};

enum {
	BLOCK_ERROR = BLOCK_OWN_FIELDS
}; /* complete and requeue: 0 or a negative errno */
enum {
	SPLIT_SECTOR = BLOCK_OWN_FIELDS
};
enum {
	REMAP_FROM_DEVICE = BLOCK_OWN_FIELDS,
	REMAP_FROM_SECTOR
};
enum {
	UNPLUG_REQUESTS = BLOCK_OWN_FIELDS,
	UNPLUG_TIMER
};

/* The extents of an I/O follow its block.queue, and their bytes add up to its own. */
enum {
	EXTENT_DEVICE,
	EXTENT_IO,
	EXTENT_BYTES,
	EXTENT_OP,
	EXTENT_KIND, /* data, metadata, journal, swap or unknown */
	EXTENT_OWNER_TASK,
	EXTENT_OWNER_PID,
	EXTENT_OWNER_TID,
	EXTENT_OWNER_COMM,
	EXTENT_INODE,
	EXTENT_PATH,
	EXTENT_OFFSET,
};

extern const struct field block_fields[], block_error_fields[], block_split_fields[],
	block_remap_fields[], block_unplug_fields[], block_extent_fields[];

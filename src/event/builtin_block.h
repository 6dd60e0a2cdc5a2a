/*
 * The fields of the block events.
 *
 * `device` is a whole disk, or a dm or md device, and `sector` counts from its start. A partition
 * appears only in block.remap: as `from_device`, and as `device` when a layer above maps onto it.
 *
 * Live capture adds identities, from one sequence of numbers that never repeats:
 *   queue       `io` is new. `parent` is the I/O of the layer above, if there is one.
 *   remap       comes before the queue of the same `io`.
 *   split       both pieces keep the `io`, so one I/O may be in several requests.
 *   getrq       a piece of `io` starts `request`, which is new.
 *   backmerge, frontmerge
 *               a piece of `io` joins `request`. Where `io` is absent, the whole request
 *               `absorbed` joins `request` and is not seen again.
 *   insert, issue, requeue
 *               `request`. A flush that the kernel makes up for a sequence, or a driver's own
 *               command, has a number but no getrq.
 *   complete    `request`, or `io` on a layer without requests. `last` is true if it is the end:
 *               a request in a flush sequence completes its data, and later again with no bytes.
 * After a trace.lost, or at the start, a request may appear without its getrq, and an `io` or
 * `request` that is not known is absent. So may a request that the scope shares with others.
 */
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
	QUEUE_PARENT = BLOCK_OWN_FIELDS
};
enum {
	MERGE_ABSORBED = BLOCK_OWN_FIELDS
};
/* Of complete and requeue. The error is 0 or a negative errno. */
enum {
	BLOCK_ERROR = BLOCK_OWN_FIELDS,
	BLOCK_LAST
};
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

/*
 * The extents of an I/O follow its block.queue, on every layer, and their bytes add up to its own.
 * Only the kind `data` has an owner. A path ends in " (deleted)" if the file was, and begins with
 * "?/" if only the file's name is known.
 */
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
	EXTENT_FILE, /* a number for the file, which a rename does not change */
};

extern const struct field block_fields[], block_queue_fields[], block_merge_fields[],
	block_error_fields[], block_split_fields[], block_remap_fields[], block_unplug_fields[],
	block_extent_fields[];

/*
 * What is in flight, for the files of the block stage.
 *
 * An I/O is one bio on one layer. A request carries pieces of I/Os: several after merges, and part
 * of one after a split. An I/O ends when all of it has been placed in requests and the last piece
 * has completed, or when a layer without requests completes it directly.
 */
#pragma once

#include "stages/block/follow.h"
#include "stages/block/lookup.h"

#define NEVER TIME_MIN
#define SECTOR_BYTES 512

/* Things match by position only within one class. */
enum io_class {
	CLASS_READ,
	CLASS_WRITE,
	CLASS_DISCARD,
	CLASS_OTHER,
	CLASS_EMPTY, /* no bytes, and so no position: mostly an I/O that only asks for a flush */
	CLASS_FLUSH, /* the request that the kernel makes up to flush the device's cache */
};

/* What a node stands for in the lookup, and its key there. */
enum role {
	IO_BY_ID,
	IO_UNPLACED, /* the first sector that no request or lower layer has taken */
	IO_BY_START, /* once it has been remapped */
	IO_BY_END,   /* once it has been split on a layer without requests */
	IO_LOOSE,    /* 0: a discard, which may join a request anywhere on the device */
	REQUEST_BY_ID,
	REQUEST_QUEUED,  /* its first sector */
	REQUEST_BY_END,  /* while it is queued */
	REQUEST_ISSUED,  /* the first sector that has not completed */
	REQUEST_DRAINED, /* its first sector; the data is done, and the flush sequence is not */
	REQUEST_LOOSE,   /* 0: a discard that has joined a request which is not next to it */
	REQUEST_AWAITS_FLUSH, /* 0 */
};

struct device {
	uint64_t number;
	uint64_t subkey; /* with room for a class and a role */
	int64_t last_queued;
	uint64_t last_split, last_remapped, last_flush; /* ids of I/Os */
	bool has_requests, has_splits;
	bool is_path; /* it takes I/Os over from a multipath device, and traces no queue for them */
};

/* A doubly linked list by age, whose head is a link of its own. */
struct age {
	struct age *newer, *older;
	bool is_head;
};

/* The largest extent of an I/O, or the largest piece of a request. */
struct share {
	uint64_t bytes;
	task_info_id owner;
	string_id path, kind;
};

struct io {
	struct node by_id, by_cursor, by_start, by_end;
	struct age age;
	struct device *device;
	uint64_t id, parent; /* 0 for no parent */
	uint64_t sector, bytes;
	uint64_t cursor, unplaced; /* a sector, and the bytes from there on */
	uint64_t split_sector;
	uint32_t open_pieces;
	struct share share;
	uint64_t inode, offset;
	int64_t previous_queued, queued, remapped, got, merged, inserted, issued;
	int64_t error;
	int64_t held_since; /* by io.max, if it is `limited`; or NEVER */
	/* The time that lower layers were at work on it, and the slowest of them. */
	int64_t below_since, below_until, slow_time;
	uint64_t slow_device;
	task_info_id submitter;
	string_id op;
	uint16_t cpu;
	uint8_t class;
	bool has_inode, has_offset, limited;
	bool ends_parent; /* it is the same bio as its parent, on a path */
	bool ended;       /* it has given its row, and waits only for pieces to let go of it */
};

struct piece {
	struct piece *next;
	struct io *io;
	uint64_t sector, bytes;
};

struct request {
	struct node by_id, by_start, by_end;
	struct age age;
	struct device *device;
	struct piece *first, *last; /* by sector */
	uint64_t sector, bytes;     /* as first issued */
	uint64_t cursor, left;      /* the sector and the bytes that have not completed */
	struct share share;
	uint64_t io; /* whose share that is */
	int64_t queued, issued, error;
	uint32_t ios, requeues;
	string_id op;
	uint16_t cpu;
	uint8_t class;
	uint8_t flush_letters; /* the flush and FUA that it had at getrq */
	bool identified, sequenced, reported;
};

/* A remap, until the I/O that it announces is queued. */
struct remap {
	uint64_t key, subkey, parent;
	int64_t time;
	uint32_t awaited;
};

#define REMAP_SLOT_BITS 10

/* Things that have ended, kept for reuse. The first word of each leads to the next. */
struct spares {
	void *first;
};

struct block_stage {
	struct stage stage;
	struct lookup lookup;
	struct age ios, requests;
	size_t open_ios, open_requests;
	struct spares spare_ios, spare_requests, spare_pieces;
	struct map devices; /* number to address */
	struct device *last_device;
	struct remap remaps[1 << REMAP_SLOT_BITS];
	bool has_remaps;
	uint64_t last_id, unmatched_events;

	string_id op_names[CLASS_FLUSH + 1];
	VECTOR(uint8_t) letters; /* by the string_id of an `rw` */
	bool want_ios, want_phases, want_requests, want_owners, want_links;
	struct map extent_owners; /* of the I/Os that had extents in this batch */
	VECTOR(struct block_link) links;

	/* The event at hand; NO_EVENT at the end of the input. */
	struct batch *batch;
	uint32_t event;
	int64_t now;
};

static inline int64_t elapsed(int64_t from, int64_t to)
{
	return MAX(wrapping_sub(to, from), 0);
}

static inline uint64_t sector_after(uint64_t sector, uint64_t bytes)
{
	return sector + bytes / SECTOR_BYTES;
}

static inline uint64_t subkey_of(const struct device *device, enum io_class class, enum role role)
{
	return device->subkey | class << 4 | role;
}

static inline struct io *io_by_id(const struct block_stage *block, uint64_t id)
{
	struct node *node = lookup_find(&block->lookup, id, IO_BY_ID);

	return node ? CONTAINER_OF(node, struct io, by_id) : NULL;
}

/* inflight.c: the lives of I/Os, requests and pieces. */
void inflight_init(struct block_stage *block);
void inflight_free(struct block_stage *block);
/* Gives up all that is open. */
void inflight_void(struct block_stage *block);
struct io *io_begin(struct block_stage *block);
/* Moves its cursor on by `bytes`. */
void io_advance(struct block_stage *block, struct io *io, uint64_t bytes);
void io_end(struct block_stage *block, struct io *io, bool completed);
struct request *request_begin(struct block_stage *block);
void request_place(struct block_stage *block, struct request *request, struct io *io,
		   uint64_t sector, uint64_t bytes, bool in_front);
/* Takes over the pieces of `other`, which is gone afterwards. */
void request_absorb(struct block_stage *block, struct request *request, struct request *other);
/* Completes the pieces that end at or before its cursor. */
void request_trim(struct block_stage *block, struct request *request);
void request_end(struct block_stage *block, struct request *request, bool completed);

/* results.c: the rows. */
void report_io(struct block_stage *block, const struct io *io, bool completed);
void report_request(struct block_stage *block, struct request *request, bool completed);
/* Tells the I/O of the layer above how long this one took. */
void report_to_parent(struct block_stage *block, const struct io *io);

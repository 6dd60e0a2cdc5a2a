/*
 * Ids for the I/Os and requests that are in flight. The kernel's addresses are reused at once, so
 * this turns them into numbers that are not, and carries each I/O's verdict, whether it is in the
 * scope, over to its requests. It times nothing: stages/block/follow.h does that, from the events
 * of any source.
 */
#pragma once

#include <sys/queue.h>

#include "capture/bpf/deferred.h"
#include "capture/bpf/owners.h"
#include "capture/devices.h"

/* What I/Os and requests have in common. */
struct transfer {
	TAILQ_ENTRY(transfer) link;
	uint64_t id;
	int64_t time;
	uint32_t disk;
	uint64_t sector, end_sector;
	enum verdict verdict;
	uint8_t op;
};

TAILQ_HEAD(io_id_list, transfer);

/* A bio as it was queued on one layer. */
struct io {
	struct transfer transfer;
	uint64_t bio;
	unsigned pieces; /* bios and places in requests that refer to it */
	uint32_t device; /* its partition, or else its disk */
	uint16_t flags;
	bool queued, completed;
	bool shown;       /* its device is one of those that the trace is to have */
	bool of_scope;    /* whether or not it is shown */
	uint64_t parent;  /* an id, or 0 */
	struct io *upper; /* the I/O above whose own bio this is, and which ends with it */
	TAILQ_ENTRY(io) layered;
	struct extents extents;
};

struct request {
	struct transfer transfer;
	uint64_t address;   /* 0 until an event names it */
	uint64_t first_bio; /* what it is found by until then */
	bool from_getrq;
	bool issued;  /* and not handed back; until then others may merge with it */
	bool flushes; /* it is kept, and may make the kernel issue flushes */
	VECTOR(struct io *) members;
};

struct io_ids {
	struct deferred *deferred;
	uint64_t last_id;
	struct io_id_list ios, requests; /* the newest first */
	struct io_id_list spare_ios, spare_requests;
	TAILQ_HEAD(, io) layered; /* the queued I/Os of layers without requests, the newest first */
	struct io *last_overlap;
	/* Copies, without extents, of the I/Os that ended because what they passed down did. */
	VECTOR(struct io) ended_above;
	struct map by_bio, by_position;                    /* to a struct io */
	struct map by_address, by_first_bio, starts, ends; /* to a struct request */
	struct map flushing;                               /* by disk: the count of such requests */
	uint64_t unseen_completions; /* of kept requests, whose addresses came back as new ones */
	int64_t unseen_since; /* when the oldest of those that are still to be told began, or 0 */
	size_t open_count;    /* queued I/Os whose verdict is open */
};

/* Sectors of a disk that are read, written or discarded. */
struct place {
	uint32_t disk;
	uint8_t op;
	uint64_t sector, sectors;
};

static inline struct io *io_of(struct transfer *transfer)
{
	return CONTAINER_OF(transfer, struct io, transfer);
}

void io_ids_init(struct io_ids *io_ids, struct deferred *deferred);
void io_ids_free(struct io_ids *io_ids);
void io_ids_keep(const struct io_ids *io_ids, struct trace *trace);
/* Drops what began before a time, because its end was lost or will never be seen. */
void io_ids_forget_before(struct io_ids *io_ids, int64_t time);
/* Adds the disks on which anything that is kept, and began before a time, is still to complete. */
void io_ids_find_busy(const struct io_ids *io_ids, int64_t time, struct device_list *disks);

/* A new I/O for the record's bio, whatever that address meant before. */
struct io *io_ids_add_io(struct io_ids *io_ids, const struct disk_record *record, int64_t time);
/* The same, for a bio of `upper` that its layer has remapped without making a copy. */
struct io *io_ids_pass_down(struct io_ids *io_ids, struct io *upper,
			    const struct disk_record *record, int64_t time);
/* Fills in where the I/O is, now that it is queued, and gives it its first verdict. */
void io_ids_queue(struct io_ids *io_ids, struct io *io, const struct disk_record *record,
		  enum verdict verdict);
/* The scope has come to wait for an I/O whose verdict was open. */
void io_ids_adopt(struct io_ids *io_ids, struct io *io);

struct io *io_ids_find_bio(const struct io_ids *io_ids, uint64_t bio);
/* The I/O of a layer without requests that covers the start of a remapped bio. */
struct io *io_ids_find_upper(struct io_ids *io_ids, const struct disk_record *remap);
/* An I/O of such a layer that has any of these sectors. */
struct io *io_ids_find_overlap(struct io_ids *io_ids, struct place place);
void io_ids_add_piece(struct io_ids *io_ids, struct io *io, uint64_t bio);
/* The bio has completed or joined a request. Its I/O ends with its last piece. */
void io_ids_end_piece(struct io_ids *io_ids, uint64_t bio);

/* A request for the bio of a getrq record, or for a request's record that none was found for. */
struct request *io_ids_add_request(struct io_ids *io_ids, const struct disk_record *record,
				   int64_t time, enum verdict verdict);
/* The request that a record is about, or NULL. */
struct request *io_ids_find_request(struct io_ids *io_ids, const struct disk_record *record);
/* The waiting request that the record's sectors go on from or, with `front`, lead up to. */
struct request *io_ids_find_neighbour(const struct io_ids *io_ids, const struct disk_record *record,
				      bool front);
/* The record's bio joins the request. `io` may be NULL. */
void io_ids_join(struct io_ids *io_ids, struct request *request, struct io *io,
		 const struct disk_record *record);
/* `into` takes over the sectors and members of `absorbed`. */
void io_ids_absorb(struct io_ids *io_ids, struct request *into, struct request *absorbed);
void io_ids_set_issued(struct io_ids *io_ids, struct request *request, bool issued);
void io_ids_end_request(struct io_ids *io_ids, struct request *request);

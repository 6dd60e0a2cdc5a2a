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

/* What I/Os and requests have in common. */
struct flight {
	TAILQ_ENTRY(flight) link;
	uint64_t id;
	int64_t time;
	uint32_t disk;
	uint64_t sector, end_sector;
	enum verdict verdict;
	uint8_t op;
};

TAILQ_HEAD(io_id_list, flight);

/* A bio as it was queued on one layer. */
struct io {
	struct flight flight;
	uint64_t bio;
	unsigned pieces; /* bios and places in requests that refer to it */
	uint32_t device; /* its partition, or else its disk */
	uint16_t flags;
	bool queued;
	bool of_scope;   /* whether or not its device is shown */
	uint64_t parent; /* an id, or 0 */
	struct extents extents;
};

struct request {
	struct flight flight;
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
	struct map by_bio, by_position;                    /* to a struct io */
	struct map by_address, by_first_bio, starts, ends; /* to a struct request */
	struct map flushing;                               /* by disk: the count of such requests */
	uint64_t unseen_completions; /* of kept requests, whose addresses came back as new ones */
	size_t open_count;           /* queued I/Os whose verdict is open */
};

static inline struct io *io_of(struct flight *flight)
{
	return CONTAINER_OF(flight, struct io, flight);
}

void io_ids_init(struct io_ids *io_ids, struct deferred *deferred);
void io_ids_free(struct io_ids *io_ids);
void io_ids_keep(const struct io_ids *io_ids, struct trace *trace);
/* Drops what began before a time, because its end was lost or will never be seen. */
void io_ids_forget_before(struct io_ids *io_ids, int64_t time);
/* Whether anything that is kept, and began before a time, is still to complete. */
bool io_ids_busy(const struct io_ids *io_ids, int64_t time);

/* A new I/O for the record's bio, whatever that address meant before. */
struct io *io_ids_add_io(struct io_ids *io_ids, const struct disk_record *record, int64_t time);
/* Fills in where the I/O is, now that it is queued, and gives it its first verdict. */
void io_ids_queue(struct io_ids *io_ids, struct io *io, const struct disk_record *record,
		  enum verdict verdict);
/* The scope has come to wait for an I/O whose verdict was open. */
void io_ids_adopt(struct io_ids *io_ids, struct io *io);

struct io *io_ids_find_bio(const struct io_ids *io_ids, uint64_t bio);
/* The I/O of a layer without requests that covers the start of a remapped bio. */
struct io *io_ids_find_upper(const struct io_ids *io_ids, const struct disk_record *remap);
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

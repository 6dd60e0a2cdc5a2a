/* Objects are recycled with their vectors, so following an I/O allocates nothing. */
#include "capture/bpf/io_ids.h"

#include "capture/bpf/pointer_map.h"

#define UPPER_SEARCH_MAX 8192

static struct request *request_of(struct flight *flight)
{
	return CONTAINER_OF(flight, struct request, flight);
}

void flights_init(struct flights *flights, struct holdback *holdback)
{
	*flights = (struct flights){ .holdback = holdback };
	TAILQ_INIT(&flights->ios);
	TAILQ_INIT(&flights->requests);
	TAILQ_INIT(&flights->spare_ios);
	TAILQ_INIT(&flights->spare_requests);
}

void flights_free(struct flights *flights)
{
	struct map *maps[] = { &flights->by_bio,       &flights->by_position, &flights->by_address,
			       &flights->by_first_bio, &flights->starts,      &flights->ends,
			       &flights->flushing };
	struct flight *flight, *next;

	flights_forget_before(flights, TIME_MAX);
	for (flight = TAILQ_FIRST(&flights->spare_ios); flight; flight = next) {
		next = TAILQ_NEXT(flight, link);
		VECTOR_FREE(io_of(flight)->extents);
		free(io_of(flight));
	}
	for (flight = TAILQ_FIRST(&flights->spare_requests); flight; flight = next) {
		next = TAILQ_NEXT(flight, link);
		VECTOR_FREE(request_of(flight)->members);
		free(request_of(flight));
	}
	for (size_t i = 0; i < ARRAY_COUNT(maps); i++)
		map_free(maps[i]);
}

void flights_keep(const struct flights *flights, struct trace *trace)
{
	struct flight *flight;

	TAILQ_FOREACH(flight, &flights->ios, link)
	{
		const struct extents *extents = &io_of(flight)->extents;

		for (size_t i = 0; i < extents->count; i++) {
			trace_keep_actor(trace, extents->items[i].owner);
			trace_keep_name(trace, extents->items[i].path);
		}
	}
}

/* Reads, writes and flushes of the same sectors are different places. */
static uint64_t lane(uint32_t disk, unsigned op)
{
	return (uint64_t)op << 32 | disk;
}

static uint64_t end_of(const struct disk_record *record)
{
	return record->sector + (record->header.detail >> SECTOR_BITS);
}

static void place(struct flight *flight, const struct disk_record *record)
{
	flight->disk = record->disk;
	flight->op = record->op;
	flight->sector = record->sector;
	flight->end_sector = end_of(record);
}

/* Gives a zeroed object of `size` bytes, or one that was used before. */
static struct flight *launch(struct flights *flights, struct flight_list *list,
			     struct flight_list *spares, size_t size)
{
	struct flight *flight = TAILQ_FIRST(spares);

	if (flight)
		TAILQ_REMOVE(spares, flight, link);
	else
		flight = memory_new(1, size);
	TAILQ_INSERT_HEAD(list, flight, link);
	flight->id = ++flights->last_id;
	flight->verdict = VERDICT_OPEN;
	return flight;
}

static void decide(struct flights *flights, struct flight *flight, enum verdict verdict)
{
	if (flight->verdict == VERDICT_OPEN && verdict != VERDICT_OPEN)
		holdback_decide(flights->holdback, flight->id, verdict);
	flight->verdict = verdict;
}

static void release_io(struct flights *flights, struct io *io)
{
	struct flight *flight = &io->flight;

	if (--io->pieces)
		return;
	flights->open_count -= io->queued && flight->verdict == VERDICT_OPEN;
	decide(flights, flight, VERDICT_DROP);
	if (io->flags & DISK_NO_REQUESTS)
		pointer_remove(&flights->by_position, lane(flight->disk, flight->op),
			       flight->sector, io);
	TAILQ_REMOVE(&flights->ios, flight, link);
	TAILQ_INSERT_HEAD(&flights->spare_ios, flight, link);
}

void flights_add_piece(struct flights *flights, struct io *io, uint64_t bio)
{
	uint64_t *entry = map_at(&flights->by_bio, bio, 0);
	struct io *before = pointer_in(*entry);

	*entry = (uintptr_t)io;
	io->pieces++;
	if (before)
		release_io(flights, before);
}

void flights_end_piece(struct flights *flights, uint64_t bio)
{
	struct io *io = flights_find_bio(flights, bio);

	if (!io)
		return;
	map_remove(&flights->by_bio, bio, 0);
	release_io(flights, io);
}

struct io *flights_add_io(struct flights *flights, const struct disk_record *record, int64_t time)
{
	struct io *io = io_of(launch(flights, &flights->ios, &flights->spare_ios, sizeof(*io)));

	io->flight.time = time;
	io->bio = record->object;
	io->queued = io->of_scope = false;
	io->flags = 0;
	io->parent = io->extents.count = 0;
	flights_add_piece(flights, io, record->object);
	return io;
}

void flights_queue(struct flights *flights, struct io *io, const struct disk_record *record,
		   enum verdict verdict)
{
	place(&io->flight, record);
	io->device = record->device;
	io->flags = record->flags;
	io->queued = true;
	decide(flights, &io->flight, verdict);
	flights->open_count += verdict == VERDICT_OPEN;
	if (io->flags & DISK_NO_REQUESTS)
		pointer_put(&flights->by_position, lane(record->disk, record->op), record->sector,
			    io);
}

struct io *flights_find_bio(const struct flights *flights, uint64_t bio)
{
	return pointer_find(&flights->by_bio, bio, 0);
}

/* A piece from the middle of an I/O is mostly made right after it was queued. */
struct io *flights_find_upper(const struct flights *flights, const struct disk_record *remap)
{
	uint64_t upper = lane((uint32_t)remap->from_device, remap->op), sector = remap->from_sector;
	struct io *io = pointer_find(&flights->by_position, upper, sector);
	struct flight *flight = TAILQ_FIRST(&flights->ios);

	if (io && (io->flight.end_sector == sector) == !remap->header.detail)
		return io;
	for (unsigned i = 0; flight && i < UPPER_SEARCH_MAX;
	     i++, flight = TAILQ_NEXT(flight, link)) {
		if (!io_of(flight)->queued || lane(flight->disk, flight->op) != upper)
			continue;
		if (remap->header.detail ? sector >= flight->sector && sector < flight->end_sector
					 : io_of(flight)->flags & DISK_PREFLUSH)
			return io_of(flight);
	}
	return NULL;
}

/* A request is kept as soon as one of its members is. */
static void weigh_member(struct flights *flights, struct request *request, const struct io *io)
{
	if (io->flight.verdict == VERDICT_DROP)
		return;
	if (request->flight.verdict != VERDICT_KEEP)
		decide(flights, &request->flight, io->flight.verdict);
	if (io->flight.verdict == VERDICT_KEEP && io->flags & (DISK_PREFLUSH | DISK_FUA) &&
	    !request->flushes) {
		request->flushes = true;
		++*map_at(&flights->flushing, request->flight.disk, 0);
	}
}

void flights_adopt(struct flights *flights, struct io *io)
{
	struct flight *flight;

	flights->open_count--;
	io->of_scope = true;
	decide(flights, &io->flight, VERDICT_KEEP);
	TAILQ_FOREACH(flight, &flights->requests, link)
	{
		struct request *request = request_of(flight);

		for (size_t i = 0; flight->verdict == VERDICT_OPEN && i < request->members.count;
		     i++)
			if (request->members.items[i] == io)
				weigh_member(flights, request, io);
	}
}

static void set_mergeable(struct flights *flights, struct request *request, bool mergeable)
{
	const struct flight *flight = &request->flight;
	uint64_t key = lane(flight->disk, flight->op);

	if (mergeable) {
		pointer_put(&flights->starts, key, flight->sector, request);
		pointer_put(&flights->ends, key, flight->end_sector, request);
	} else {
		pointer_remove(&flights->starts, key, flight->sector, request);
		pointer_remove(&flights->ends, key, flight->end_sector, request);
	}
}

void flights_set_issued(struct flights *flights, struct request *request, bool issued)
{
	request->issued = issued;
	set_mergeable(flights, request, !issued);
}

static void bind_address(struct flights *flights, struct request *request, uint64_t address)
{
	pointer_remove(&flights->by_first_bio, request->first_bio, 0, request);
	request->address = address;
	pointer_put(&flights->by_address, address, 0, request);
}

struct request *flights_add_request(struct flights *flights, const struct disk_record *record,
				    int64_t time, enum verdict verdict)
{
	struct request *request = request_of(
		launch(flights, &flights->requests, &flights->spare_requests, sizeof(*request)));

	place(&request->flight, record);
	request->flight.time = time;
	request->flight.verdict = verdict;
	request->address = request->first_bio = request->members.count = 0;
	request->flushes = request->issued = false;
	request->from_getrq = label_kind(record->header.label) == RECORD_GETRQ;
	if (!request->from_getrq)
		bind_address(flights, request, record->object);
	return request;
}

/*
 * getrq and the merges name only a bio, so a request is first known by the bio at its front. That
 * is tried before its address, which may still mean an earlier request whose end was not seen.
 */
struct request *flights_find_request(struct flights *flights, const struct disk_record *record)
{
	struct request *known = pointer_find(&flights->by_address, record->object, 0);
	struct request *fresh = pointer_find(&flights->by_first_bio, record->first_bio, 0);

	if (!fresh && !known)
		fresh = pointer_find(&flights->by_first_bio, record->last_bio, 0);
	if (!fresh)
		return known;
	if (known) {
		flights->unseen_completions +=
			known->issued && known->flight.verdict == VERDICT_KEEP;
		flights_end_request(flights, known);
	}
	bind_address(flights, fresh, record->object);
	return fresh;
}

struct request *flights_find_neighbour(const struct flights *flights,
				       const struct disk_record *record, bool front)
{
	uint64_t key = lane(record->disk, record->op);

	return front ? pointer_find(&flights->starts, key, end_of(record))
		     : pointer_find(&flights->ends, key, record->sector);
}

static void widen(struct flights *flights, struct request *request, uint64_t sector, uint64_t end)
{
	set_mergeable(flights, request, false);
	request->flight.sector = MIN(request->flight.sector, sector);
	request->flight.end_sector = MAX(request->flight.end_sector, end);
	set_mergeable(flights, request, true);
}

static void add_member(struct flights *flights, struct request *request, struct io *io)
{
	io->pieces++;
	*VECTOR_ADD(request->members) = io;
	weigh_member(flights, request, io);
}

void flights_join(struct flights *flights, struct request *request, struct io *io,
		  const struct disk_record *record)
{
	if (!request->address && record->sector <= request->flight.sector) {
		pointer_remove(&flights->by_first_bio, request->first_bio, 0, request);
		request->first_bio = record->object;
		pointer_put(&flights->by_first_bio, record->object, 0, request);
	}
	widen(flights, request, record->sector, end_of(record));
	if (io)
		add_member(flights, request, io);
}

void flights_absorb(struct flights *flights, struct request *into, struct request *absorbed)
{
	widen(flights, into, absorbed->flight.sector, absorbed->flight.end_sector);
	for (size_t i = 0; i < absorbed->members.count; i++)
		add_member(flights, into, absorbed->members.items[i]);
}

void flights_end_request(struct flights *flights, struct request *request)
{
	struct flight *flight = &request->flight;

	decide(flights, flight, VERDICT_DROP);
	set_mergeable(flights, request, false);
	if (request->address)
		pointer_remove(&flights->by_address, request->address, 0, request);
	else
		pointer_remove(&flights->by_first_bio, request->first_bio, 0, request);
	if (request->flushes)
		--*map_at(&flights->flushing, flight->disk, 0);
	for (size_t i = 0; i < request->members.count; i++)
		release_io(flights, request->members.items[i]);
	TAILQ_REMOVE(&flights->requests, flight, link);
	TAILQ_INSERT_HEAD(&flights->spare_requests, flight, link);
}

void flights_forget_before(struct flights *flights, int64_t time)
{
	VECTOR(uint64_t) bios = { 0 };
	struct flight *oldest;

	while ((oldest = TAILQ_LAST(&flights->requests, flight_list)) && oldest->time < time)
		flights_end_request(flights, request_of(oldest));
	MAP_EACH(entry, &flights->by_bio)
		if (((struct io *)pointer_in(entry->value))->flight.time < time)
			*VECTOR_ADD(bios) = entry->key;
	for (size_t i = 0; i < bios.count; i++)
		flights_end_piece(flights, bios.items[i]);
	VECTOR_FREE(bios);
}

/* A discard can join a request without any event, so I/Os count only on layers without requests. */
bool flights_busy(const struct flights *flights, int64_t time)
{
	struct flight *flight;

	TAILQ_FOREACH(flight, &flights->requests, link)
	if (flight->verdict == VERDICT_KEEP && flight->time < time)
		return true;
	TAILQ_FOREACH(flight, &flights->ios, link)
	if (flight->verdict == VERDICT_KEEP && flight->time < time &&
	    io_of(flight)->flags & DISK_NO_REQUESTS)
		return true;
	return false;
}

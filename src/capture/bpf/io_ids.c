/* Objects are recycled with their vectors, so following an I/O allocates nothing. */
#include "capture/bpf/io_ids.h"

#include "base/pointer_map.h"

#define UPPER_SEARCH_MAX 8192

static struct request *request_of(struct transfer *transfer)
{
	return CONTAINER_OF(transfer, struct request, transfer);
}

void io_ids_init(struct io_ids *io_ids, struct deferred *deferred)
{
	*io_ids = (struct io_ids){ .deferred = deferred };
	TAILQ_INIT(&io_ids->ios);
	TAILQ_INIT(&io_ids->requests);
	TAILQ_INIT(&io_ids->layered);
	TAILQ_INIT(&io_ids->spare_ios);
	TAILQ_INIT(&io_ids->spare_requests);
}

void io_ids_free(struct io_ids *io_ids)
{
	struct map *maps[] = { &io_ids->by_bio,       &io_ids->by_position, &io_ids->by_address,
			       &io_ids->by_first_bio, &io_ids->starts,      &io_ids->ends,
			       &io_ids->flushing };
	struct transfer *transfer, *next;

	io_ids_forget_before(io_ids, TIME_MAX);
	for (transfer = TAILQ_FIRST(&io_ids->spare_ios); transfer; transfer = next) {
		next = TAILQ_NEXT(transfer, link);
		VECTOR_FREE(io_of(transfer)->extents);
		free(io_of(transfer));
	}
	for (transfer = TAILQ_FIRST(&io_ids->spare_requests); transfer; transfer = next) {
		next = TAILQ_NEXT(transfer, link);
		VECTOR_FREE(request_of(transfer)->members);
		free(request_of(transfer));
	}
	for (size_t i = 0; i < ARRAY_COUNT(maps); i++)
		map_free(maps[i]);
	VECTOR_FREE(io_ids->ended_above);
}

void io_ids_keep(const struct io_ids *io_ids, struct trace *trace)
{
	struct transfer *transfer;

	TAILQ_FOREACH(transfer, &io_ids->ios, link)
	{
		const struct extents *extents = &io_of(transfer)->extents;

		for (size_t i = 0; i < extents->count; i++) {
			trace_keep_task_info(trace, extents->items[i].owner);
			trace_keep_name(trace, extents->items[i].path);
		}
	}
}

/* Reads, writes and flushes of the same sectors are different places. */
static uint64_t position_key(uint32_t disk, unsigned op)
{
	return (uint64_t)op << 32 | disk;
}

static uint64_t end_of(const struct disk_record *record)
{
	return record->sector + (record->header.detail >> SECTOR_BITS);
}

static void locate(struct transfer *transfer, const struct disk_record *record)
{
	transfer->disk = record->disk;
	transfer->op = record->op;
	transfer->sector = record->sector;
	transfer->end_sector = end_of(record);
}

/* Gives a zeroed object of `size` bytes, or one that was used before. */
static struct transfer *launch(struct io_ids *io_ids, struct io_id_list *list,
			       struct io_id_list *spares, size_t size)
{
	struct transfer *transfer = TAILQ_FIRST(spares);

	if (transfer)
		TAILQ_REMOVE(spares, transfer, link);
	else
		transfer = memory_new(1, size);
	TAILQ_INSERT_HEAD(list, transfer, link);
	transfer->id = ++io_ids->last_id;
	transfer->verdict = VERDICT_OPEN;
	return transfer;
}

static void decide(struct io_ids *io_ids, struct transfer *transfer, enum verdict verdict)
{
	if (transfer->verdict == VERDICT_OPEN && verdict != VERDICT_OPEN)
		deferred_decide(io_ids->deferred, transfer->id, verdict);
	transfer->verdict = verdict;
}

static void end_io(struct io_ids *io_ids, struct io *io)
{
	struct transfer *transfer = &io->transfer;

	io_ids->open_count -= io->queued && transfer->verdict == VERDICT_OPEN;
	decide(io_ids, transfer, VERDICT_DROP);
	if (io->flags & DISK_NO_REQUESTS) {
		pointer_remove(&io_ids->by_position, position_key(transfer->disk, transfer->op),
			       transfer->sector, io);
		TAILQ_REMOVE(&io_ids->layered, io, layered);
	}
	if (io_ids->last_overlap == io)
		io_ids->last_overlap = NULL;
	TAILQ_REMOVE(&io_ids->ios, transfer, link);
	TAILQ_INSERT_HEAD(&io_ids->spare_ios, transfer, link);
}

static void release_io(struct io_ids *io_ids, struct io *io)
{
	for (bool above = false; io && !--io->pieces; io = io->upper, above = true) {
		if (above && !io->completed && io->transfer.verdict == VERDICT_KEEP)
			*VECTOR_ADD(io_ids->ended_above) =
				(struct io){ io->transfer, .flags = io->flags };
		end_io(io_ids, io);
	}
}

void io_ids_add_piece(struct io_ids *io_ids, struct io *io, uint64_t bio)
{
	uint64_t *entry = map_at(&io_ids->by_bio, bio, 0);
	struct io *before = pointer_in(*entry);

	*entry = (uintptr_t)io;
	io->pieces++;
	if (before)
		release_io(io_ids, before);
}

void io_ids_end_piece(struct io_ids *io_ids, uint64_t bio)
{
	struct io *io = io_ids_find_bio(io_ids, bio);

	if (!io)
		return;
	map_remove(&io_ids->by_bio, bio, 0);
	release_io(io_ids, io);
}

struct io *io_ids_add_io(struct io_ids *io_ids, const struct disk_record *record, int64_t time)
{
	struct io *io = io_of(launch(io_ids, &io_ids->ios, &io_ids->spare_ios, sizeof(*io)));

	io->transfer.time = time;
	io->bio = record->object;
	io->queued = io->completed = io->shown = io->of_scope = false;
	io->upper = NULL;
	io->flags = 0;
	io->parent = io->extents.count = 0;
	io_ids_add_piece(io_ids, io, record->object);
	return io;
}

struct io *io_ids_pass_down(struct io_ids *io_ids, struct io *upper,
			    const struct disk_record *record, int64_t time)
{
	upper->pieces++;
	struct io *io = io_ids_add_io(io_ids, record, time);

	io->upper = upper;
	return io;
}

void io_ids_queue(struct io_ids *io_ids, struct io *io, const struct disk_record *record,
		  enum verdict verdict)
{
	locate(&io->transfer, record);
	io->device = record->device;
	io->flags = record->flags;
	io->queued = true;
	decide(io_ids, &io->transfer, verdict);
	io_ids->open_count += verdict == VERDICT_OPEN;
	if (!(io->flags & DISK_NO_REQUESTS))
		return;
	pointer_put(&io_ids->by_position, position_key(record->disk, record->op), record->sector,
		    io);
	TAILQ_INSERT_HEAD(&io_ids->layered, io, layered);
}

struct io *io_ids_find_bio(const struct io_ids *io_ids, uint64_t bio)
{
	return pointer_find(&io_ids->by_bio, bio, 0);
}

/* Without sectors, a place is that of any I/O that asks for a flush. */
static bool overlaps(const struct io *io, struct place place)
{
	const struct transfer *transfer = &io->transfer;

	if (transfer->disk != place.disk || transfer->op != place.op)
		return false;
	if (!place.sectors)
		return io->flags & DISK_PREFLUSH;
	return place.sector < transfer->end_sector &&
	       place.sector + place.sectors > transfer->sector;
}

static struct io *search_layered(struct io_ids *io_ids, struct place place)
{
	struct io *io = TAILQ_FIRST(&io_ids->layered);

	for (unsigned i = 0; io && i < UPPER_SEARCH_MAX; i++, io = TAILQ_NEXT(io, layered))
		if (overlaps(io, place))
			return io_ids->last_overlap = io;
	return NULL;
}

/* A stripe is taken apart block by block, so the last answer is the likeliest. */
struct io *io_ids_find_overlap(struct io_ids *io_ids, struct place place)
{
	if (io_ids->last_overlap && overlaps(io_ids->last_overlap, place))
		return io_ids->last_overlap;
	return search_layered(io_ids, place);
}

/* A piece from the middle of an I/O is mostly made right after it was queued. */
struct io *io_ids_find_upper(struct io_ids *io_ids, const struct disk_record *remap)
{
	struct place start = { (uint32_t)remap->from_device, remap->op, remap->from_sector,
			       remap->header.detail ? 1 : 0 };
	struct io *io = pointer_find(&io_ids->by_position, position_key(start.disk, start.op),
				     start.sector);

	if (io && (io->transfer.end_sector == start.sector) == !start.sectors)
		return io;
	return search_layered(io_ids, start);
}

/* A request is kept as soon as one of its members is. */
static void weigh_member(struct io_ids *io_ids, struct request *request, const struct io *io)
{
	if (io->transfer.verdict == VERDICT_DROP)
		return;
	if (request->transfer.verdict != VERDICT_KEEP)
		decide(io_ids, &request->transfer, io->transfer.verdict);
	if (io->transfer.verdict == VERDICT_KEEP && io->flags & (DISK_PREFLUSH | DISK_FUA) &&
	    !request->flushes) {
		request->flushes = true;
		++*map_at(&io_ids->flushing, request->transfer.disk, 0);
	}
}

void io_ids_adopt(struct io_ids *io_ids, struct io *io)
{
	struct transfer *transfer;

	io_ids->open_count--;
	io->of_scope = true;
	decide(io_ids, &io->transfer, VERDICT_KEEP);
	TAILQ_FOREACH(transfer, &io_ids->requests, link)
	{
		struct request *request = request_of(transfer);

		for (size_t i = 0; transfer->verdict == VERDICT_OPEN && i < request->members.count;
		     i++)
			if (request->members.items[i] == io)
				weigh_member(io_ids, request, io);
	}
}

static void set_mergeable(struct io_ids *io_ids, struct request *request, bool mergeable)
{
	const struct transfer *transfer = &request->transfer;
	uint64_t key = position_key(transfer->disk, transfer->op);

	if (mergeable) {
		pointer_put(&io_ids->starts, key, transfer->sector, request);
		pointer_put(&io_ids->ends, key, transfer->end_sector, request);
	} else {
		pointer_remove(&io_ids->starts, key, transfer->sector, request);
		pointer_remove(&io_ids->ends, key, transfer->end_sector, request);
	}
}

void io_ids_set_issued(struct io_ids *io_ids, struct request *request, bool issued)
{
	request->issued = issued;
	set_mergeable(io_ids, request, !issued);
}

static void bind_address(struct io_ids *io_ids, struct request *request, uint64_t address)
{
	pointer_remove(&io_ids->by_first_bio, request->first_bio, 0, request);
	request->address = address;
	pointer_put(&io_ids->by_address, address, 0, request);
}

struct request *io_ids_add_request(struct io_ids *io_ids, const struct disk_record *record,
				   int64_t time, enum verdict verdict)
{
	struct request *request = request_of(
		launch(io_ids, &io_ids->requests, &io_ids->spare_requests, sizeof(*request)));

	locate(&request->transfer, record);
	request->transfer.time = time;
	request->transfer.verdict = verdict;
	request->address = request->first_bio = request->members.count = 0;
	request->flushes = request->issued = false;
	request->from_getrq = label_kind(record->header.label) == RECORD_GETRQ;
	if (!request->from_getrq)
		bind_address(io_ids, request, record->object);
	return request;
}

static void note_unseen_completion(struct io_ids *io_ids, const struct request *request)
{
	io_ids->unseen_completions++;
	if (!io_ids->unseen_since || request->transfer.time < io_ids->unseen_since)
		io_ids->unseen_since = request->transfer.time;
}

/*
 * getrq and the merges name only a bio, so a request is first known by the bio at its front. That
 * is tried before its address, which may still mean an earlier request whose end was not seen.
 */
struct request *io_ids_find_request(struct io_ids *io_ids, const struct disk_record *record)
{
	struct request *known = pointer_find(&io_ids->by_address, record->object, 0);
	struct request *fresh = pointer_find(&io_ids->by_first_bio, record->first_bio, 0);

	if (!fresh && !known)
		fresh = pointer_find(&io_ids->by_first_bio, record->last_bio, 0);
	if (!fresh)
		return known;
	if (known) {
		if (known->issued && known->transfer.verdict == VERDICT_KEEP)
			note_unseen_completion(io_ids, known);
		io_ids_end_request(io_ids, known);
	}
	bind_address(io_ids, fresh, record->object);
	return fresh;
}

struct request *io_ids_find_neighbour(const struct io_ids *io_ids, const struct disk_record *record,
				      bool front)
{
	uint64_t key = position_key(record->disk, record->op);

	return front ? pointer_find(&io_ids->starts, key, end_of(record))
		     : pointer_find(&io_ids->ends, key, record->sector);
}

static void widen(struct io_ids *io_ids, struct request *request, uint64_t sector, uint64_t end)
{
	set_mergeable(io_ids, request, false);
	request->transfer.sector = MIN(request->transfer.sector, sector);
	request->transfer.end_sector = MAX(request->transfer.end_sector, end);
	set_mergeable(io_ids, request, true);
}

static void add_member(struct io_ids *io_ids, struct request *request, struct io *io)
{
	io->pieces++;
	*VECTOR_ADD(request->members) = io;
	weigh_member(io_ids, request, io);
}

void io_ids_join(struct io_ids *io_ids, struct request *request, struct io *io,
		 const struct disk_record *record)
{
	if (!request->address && record->sector <= request->transfer.sector) {
		pointer_remove(&io_ids->by_first_bio, request->first_bio, 0, request);
		request->first_bio = record->object;
		pointer_put(&io_ids->by_first_bio, record->object, 0, request);
	}
	widen(io_ids, request, record->sector, end_of(record));
	if (io)
		add_member(io_ids, request, io);
}

void io_ids_absorb(struct io_ids *io_ids, struct request *into, struct request *absorbed)
{
	widen(io_ids, into, absorbed->transfer.sector, absorbed->transfer.end_sector);
	for (size_t i = 0; i < absorbed->members.count; i++)
		add_member(io_ids, into, absorbed->members.items[i]);
}

void io_ids_end_request(struct io_ids *io_ids, struct request *request)
{
	struct transfer *transfer = &request->transfer;

	decide(io_ids, transfer, VERDICT_DROP);
	set_mergeable(io_ids, request, false);
	if (request->address)
		pointer_remove(&io_ids->by_address, request->address, 0, request);
	else
		pointer_remove(&io_ids->by_first_bio, request->first_bio, 0, request);
	if (request->flushes)
		--*map_at(&io_ids->flushing, transfer->disk, 0);
	for (size_t i = 0; i < request->members.count; i++)
		release_io(io_ids, request->members.items[i]);
	TAILQ_REMOVE(&io_ids->requests, transfer, link);
	TAILQ_INSERT_HEAD(&io_ids->spare_requests, transfer, link);
}

void io_ids_forget_before(struct io_ids *io_ids, int64_t time)
{
	VECTOR(uint64_t) bios = { 0 };
	struct transfer *oldest;

	while ((oldest = TAILQ_LAST(&io_ids->requests, io_id_list)) && oldest->time < time)
		io_ids_end_request(io_ids, request_of(oldest));
	MAP_EACH(entry, &io_ids->by_bio)
		if (((struct io *)pointer_in(entry->value))->transfer.time < time)
			*VECTOR_ADD(bios) = entry->key;
	for (size_t i = 0; i < bios.count; i++)
		io_ids_end_piece(io_ids, bios.items[i]);
	VECTOR_FREE(bios);
}

static void note_if_busy(const struct transfer *transfer, int64_t time, struct device_list *disks)
{
	if (transfer->verdict == VERDICT_KEEP && transfer->time < time &&
	    !devices_contain(disks, transfer->disk))
		*VECTOR_ADD(*disks) = transfer->disk;
}

/* A discard can join a request without any event, so I/Os count only on layers without requests. */
void io_ids_find_busy(const struct io_ids *io_ids, int64_t time, struct device_list *disks)
{
	const struct transfer *request;
	const struct io *io;

	TAILQ_FOREACH(request, &io_ids->requests, link)
	{
		note_if_busy(request, time, disks);
	}
	TAILQ_FOREACH(io, &io_ids->layered, layered)
	{
		note_if_busy(&io->transfer, time, disks);
	}
}

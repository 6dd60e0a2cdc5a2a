/* Begins and ends I/Os, requests and the pieces that tie them together. */
#include "stages/block/inflight.h"

static void *spare_take(struct spares *spares, size_t size)
{
	void *thing = spares->first;

	if (UNLIKELY(!thing))
		return memory_new(1, size);
	memcpy(&spares->first, thing, sizeof(void *));
	return thing;
}

static void spare_give(struct spares *spares, void *thing)
{
	memcpy(thing, &spares->first, sizeof(void *));
	spares->first = thing;
}

static void spares_free(struct spares *spares)
{
	while (spares->first)
		free(spare_take(spares, 0));
}

static void age_append(struct age *head, struct age *link)
{
	*link = (struct age){ head, head->older };
	head->older = link->older->newer = link;
}

static void age_remove(struct age *link)
{
	link->older->newer = link->newer;
	link->newer->older = link->older;
}

void inflight_init(struct block_stage *block)
{
	lookup_init(&block->lookup);
	block->ios = (struct age){ &block->ios, &block->ios, true };
	block->requests = (struct age){ &block->requests, &block->requests, true };
}

static void give_up_oldest_io(struct block_stage *block)
{
	io_end(block, CONTAINER_OF(block->ios.newer, struct io, age), false);
}

static void give_up_oldest_request(struct block_stage *block)
{
	request_end(block, CONTAINER_OF(block->requests.newer, struct request, age), false);
}

void inflight_void(struct block_stage *block)
{
	while (block->open_ios)
		give_up_oldest_io(block);
	while (block->open_requests)
		give_up_oldest_request(block);
}

void inflight_free(struct block_stage *block)
{
	block->want_ios = block->want_requests = false;
	inflight_void(block);
	spares_free(&block->spare_ios);
	spares_free(&block->spare_requests);
	spares_free(&block->spare_pieces);
	lookup_free(&block->lookup);
}

struct io *io_begin(struct block_stage *block)
{
	if (UNLIKELY(block->open_ios == BLOCK_OPEN_MAX))
		give_up_oldest_io(block);
	struct io *io = spare_take(&block->spare_ios, sizeof(*io));

	/* Member by member, because clearing all of it costs more than the rest of a queue. */
	io->by_id.next = io->by_cursor.next = io->by_start.next = io->by_end.next = NULL;
	io->parent = io->split_sector = io->open_pieces = 0;
	io->error = 0;
	io->queued = block->now;
	io->remapped = io->got = io->merged = io->inserted = io->issued = io->below_since = NEVER;
	io->has_inode = io->has_offset = io->limited = io->ends_parent = io->ended = false;
	age_append(&block->ios, &io->age);
	block->open_ios++;
	return io;
}

void io_advance(struct block_stage *block, struct io *io, uint64_t bytes)
{
	bytes = MIN(bytes, io->unplaced);
	io->cursor = sector_after(io->cursor, bytes);
	io->unplaced -= bytes;
	if (io->unplaced) {
		lookup_put(&block->lookup, &io->by_cursor, io->cursor,
			   subkey_of(io->device, io->class, IO_UNPLACED));
		return;
	}
	lookup_remove(&block->lookup, &io->by_cursor);
	if (io->device->has_requests)
		lookup_remove(&block->lookup, &io->by_end);
}

static void end_parent(struct block_stage *block, const struct io *io)
{
	struct io *parent = io_by_id(block, io->parent);

	if (!parent)
		return;
	parent->error = io->error;
	io_end(block, parent, true);
}

void io_end(struct block_stage *block, struct io *io, bool completed)
{
	if (block->want_ios)
		report_io(block, io, completed);
	if (io->parent && completed)
		report_to_parent(block, io);
	if (UNLIKELY(io->ends_parent) && completed)
		end_parent(block, io);
	lookup_remove(&block->lookup, &io->by_id);
	lookup_remove(&block->lookup, &io->by_cursor);
	lookup_remove(&block->lookup, &io->by_start);
	lookup_remove(&block->lookup, &io->by_end);
	age_remove(&io->age);
	block->open_ios--;
	io->ended = true;
	if (!io->open_pieces)
		spare_give(&block->spare_ios, io);
}

struct request *request_begin(struct block_stage *block)
{
	if (UNLIKELY(block->open_requests == BLOCK_OPEN_MAX))
		give_up_oldest_request(block);
	struct request *request = spare_take(&block->spare_requests, sizeof(*request));

	request->by_id.next = request->by_start.next = request->by_end.next = NULL;
	request->first = request->last = NULL;
	request->left = request->io = request->ios = request->requeues = 0;
	request->error = 0;
	request->queued = request->issued = NEVER;
	request->flush_letters = 0;
	request->identified = request->sequenced = request->reported = false;
	age_append(&block->requests, &request->age);
	block->open_requests++;
	return request;
}

static void request_release(struct block_stage *block, struct request *request)
{
	lookup_remove(&block->lookup, &request->by_id);
	lookup_remove(&block->lookup, &request->by_start);
	lookup_remove(&block->lookup, &request->by_end);
	age_remove(&request->age);
	block->open_requests--;
	spare_give(&block->spare_requests, request);
}

static void take_share(struct request *request, struct share share, uint64_t io, int64_t queued)
{
	if (!request->ios || share.bytes > request->share.bytes) {
		request->share = share;
		request->io = io;
	}
	if (!request->ios || queued < request->queued)
		request->queued = queued;
}

static void append_pieces(struct request *request, struct piece *first, struct piece *last)
{
	*(request->first ? &request->last->next : &request->first) = first;
	request->last = last;
}

void request_place(struct block_stage *block, struct request *request, struct io *io,
		   uint64_t sector, uint64_t bytes, bool in_front)
{
	struct piece *piece = spare_take(&block->spare_pieces, sizeof(*piece));
	struct share share = io->share;

	*piece = (struct piece){ in_front ? request->first : NULL, io, sector, bytes };
	if (piece->next)
		request->first = piece;
	else
		append_pieces(request, piece, piece);
	share.bytes = bytes;
	take_share(request, share, io->id, io->queued);
	request->ios++;
	io->open_pieces++;
	io_advance(block, io, bytes);
}

void request_absorb(struct block_stage *block, struct request *request, struct request *other)
{
	if (other->first) {
		append_pieces(request, other->first, other->last);
		take_share(request, other->share, other->io, other->queued);
		request->ios += other->ios;
	}
	request->left += other->left;
	request_release(block, other);
}

static void end_first_piece(struct block_stage *block, struct request *request, bool completed)
{
	struct piece *piece = request->first;
	struct io *io = piece->io;

	request->first = piece->next;
	spare_give(&block->spare_pieces, piece);
	io->open_pieces--;
	if (io->ended && !io->open_pieces)
		spare_give(&block->spare_ios, io);
	else if (!io->ended && (!completed || (!io->open_pieces && !io->unplaced)))
		io_end(block, io, completed);
}

void request_trim(struct block_stage *block, struct request *request)
{
	while (request->first &&
	       sector_after(request->first->sector, request->first->bytes) <= request->cursor)
		end_first_piece(block, request, true);
}

void request_end(struct block_stage *block, struct request *request, bool completed)
{
	report_request(block, request, completed);
	while (request->first)
		end_first_piece(block, request, completed);
	request_release(block, request);
}

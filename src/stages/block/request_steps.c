/*
 * Follows requests from getrq to their end. A request with the kernel's identity is found by that;
 * any other by its position and its state. Where an event shows more bytes than the request is
 * known to have, the rest is gathered from what waits next to it, so a trace that lacks getrq or
 * merge events still matches.
 */
#include "stages/block/steps.h"

static struct request *request_by_id(const struct block_stage *block, uint64_t id)
{
	struct node *node = lookup_find(&block->lookup, id, REQUEST_BY_ID);

	return node ? CONTAINER_OF(node, struct request, by_id) : NULL;
}

/* The oldest that starts at `sector` and has the step's size, or else the oldest of any size. */
static inline struct request *request_at(const struct block_stage *block, const struct step *step,
					 uint64_t sector, enum io_class class, enum role role)
{
	struct node *oldest =
		lookup_find(&block->lookup, sector, subkey_of(step->device, class, role));
	struct node *node = oldest;

	for (int i = 0; node && i < CANDIDATES_MAX; i++, node = node->next) {
		struct request *request = CONTAINER_OF(node, struct request, by_start);

		if (request->left == step->bytes)
			return request;
		if (node->next == oldest)
			break;
	}
	return oldest ? CONTAINER_OF(oldest, struct request, by_start) : NULL;
}

/* For the roles that a request's `by_end` takes. */
static struct request *request_in_role(const struct block_stage *block, const struct device *device,
				       uint64_t key, enum io_class class, enum role role)
{
	struct node *node = lookup_find(&block->lookup, key, subkey_of(device, class, role));

	return node ? CONTAINER_OF(node, struct request, by_end) : NULL;
}

static inline void file_under(struct block_stage *block, struct request *request, enum role role)
{
	if (!request->identified)
		lookup_put(&block->lookup, &request->by_start, request->cursor,
			   subkey_of(request->device, request->class, role));
}

static inline void file_by_end(struct block_stage *block, struct request *request)
{
	if (!request->identified)
		lookup_put(&block->lookup, &request->by_end,
			   sector_after(request->cursor, request->left),
			   subkey_of(request->device, request->class, REQUEST_BY_END));
}

static void await_flush(struct block_stage *block, struct request *request)
{
	lookup_put(&block->lookup, &request->by_end, 0,
		   subkey_of(request->device, CLASS_FLUSH, REQUEST_AWAITS_FLUSH));
}

static inline void step_concerns_request(struct block_stage *block, const struct request *request)
{
	for (struct piece *piece = request->first; block->want_links && piece; piece = piece->next)
		step_concerns(block, piece->io);
	if (block->want_owners)
		block->batch->owner[block->event] = request->share.owner;
}

static struct request *new_request(struct block_stage *block, const struct step *step,
				   enum io_class class)
{
	struct request *request = request_begin(block);

	request->device = step->device;
	request->cursor = step->place;
	request->share = (struct share){ .owner = step->task_info };
	request->op = step->op;
	request->class = class;
	request->identified = step->request != 0;
	if (request->identified)
		lookup_put(&block->lookup, &request->by_id, step->request, REQUEST_BY_ID);
	step->device->has_requests = true;
	return request;
}

static struct io *io_to_place(struct block_stage *block, const struct step *step)
{
	if (step->io)
		return io_by_id(block, step->io);
	if (step->request)
		return NULL;
	struct io *io = io_unplaced_at(block, step, step->place);

	return LIKELY(io) ? io : io_arriving_on_path(block, step);
}

/* The first piece of an I/O decides whether it counts as merged. */
static bool is_untouched(const struct io *io)
{
	return io->got == NEVER && io->merged == NEVER;
}

void step_getrq(struct block_stage *block, const struct step *step)
{
	struct request *request = new_request(block, step, step->class);
	struct io *io = io_to_place(block, step);

	request->left = step->bytes;
	request->flush_letters = step_letters(block, step) & (LETTER_PREFLUSH | LETTER_FUA);
	if (io) {
		io->got = is_untouched(io) ? block->now : io->got;
		request_place(block, request, io, step->place, step->bytes, false);
		step_concerns(block, io);
	}
	file_under(block, request, REQUEST_QUEUED);
	if (request->flush_letters & LETTER_PREFLUSH)
		await_flush(block, request);
	else
		file_by_end(block, request);
}

static struct request *merge_target(const struct block_stage *block, const struct step *step,
				    bool in_front)
{
	if (step->request)
		return request_by_id(block, step->request);
	if (in_front)
		return request_at(block, step, sector_after(step->sector, step->bytes), step->class,
				  REQUEST_QUEUED);
	return request_in_role(block, step->device, step->sector, step->class, REQUEST_BY_END);
}

/* A merge that no I/O waits for is that of a whole request. Returns false if there is none. */
static bool merge_requests(struct block_stage *block, const struct step *step,
			   struct request *request)
{
	struct request *other =
		step->request ? request_by_id(block, row_get(step->row, MERGE_ABSORBED))
			      : request_at(block, step, step->place, step->class, REQUEST_QUEUED);

	if (!other || other == request)
		return false;
	step_concerns_request(block, other);
	if (request) {
		request_absorb(block, request, other);
		file_by_end(block, request);
	} else if (other->class == CLASS_DISCARD) {
		lookup_put(&block->lookup, &other->by_end, 0,
			   subkey_of(other->device, CLASS_DISCARD, REQUEST_LOOSE));
	} else if (step->request) {
		/* The request that it joins is older than the trace, so it stands in for that. */
		lookup_put(&block->lookup, &other->by_id, step->request, REQUEST_BY_ID);
	}
	return true;
}

void step_merge(struct block_stage *block, const struct step *step, bool in_front)
{
	struct request *request = merge_target(block, step, in_front);
	struct io *io = io_to_place(block, step);

	if (!io && !in_front && merge_requests(block, step, request))
		return;
	if (io) {
		io->merged = is_untouched(io) ? block->now : io->merged;
		step_concerns(block, io);
	}
	if (!request && io && step->request)
		request = new_request(block, step, step->class);
	/* An I/O whose request is older than the trace stays unplaced, for the issue to gather. */
	if (!request) {
		block->unmatched_events += !io;
		return;
	}
	if (io)
		request_place(block, request, io, step->place, step->bytes, in_front);
	request->left += step->bytes;
	if (in_front) {
		request->cursor = step->sector;
		file_under(block, request, REQUEST_QUEUED);
	} else {
		file_by_end(block, request);
	}
}

/* Discards merge across gaps, and an I/O does so without an event. */
static bool gather_discard(struct block_stage *block, struct request *request, uint64_t room)
{
	struct request *other =
		request_in_role(block, request->device, 0, CLASS_DISCARD, REQUEST_LOOSE);
	struct node *node =
		lookup_find(&block->lookup, 0, subkey_of(request->device, CLASS_DISCARD, IO_LOOSE));
	struct io *io = node ? CONTAINER_OF(node, struct io, by_end) : NULL;

	if (other && other != request && other->left <= room) {
		request_absorb(block, request, other);
		return true;
	}
	if (!io || !io->unplaced || io->unplaced > room)
		return false;
	request->left += io->unplaced;
	request_place(block, request, io, io->cursor, io->unplaced, false);
	return true;
}

static bool gather_next(struct block_stage *block, const struct step *step, struct request *request)
{
	uint64_t end = sector_after(request->cursor, request->left);
	uint64_t room = step->bytes - request->left;
	struct io *io = io_unplaced_at(block, step, end);

	if (io) {
		uint64_t bytes = MIN(io->unplaced, room);

		request->left += bytes;
		request_place(block, request, io, end, bytes, false);
		return true;
	}
	struct request *other = request_at(block, step, end, step->class, REQUEST_QUEUED);

	if (other && other != request && other->left <= room) {
		request_absorb(block, request, other);
		return true;
	}
	return step->class == CLASS_DISCARD && gather_discard(block, request, room);
}

/* The part of a request that is older than the trace may be followed by I/Os that are not. */
static void gather_past_gap(struct block_stage *block, const struct step *step,
			    struct request *request)
{
	uint64_t end = sector_after(step->sector, step->bytes);
	struct io *io = (struct io *)block_oldest_io(block);

	for (int i = 0; io && i < 16 * CANDIDATES_MAX; i++, io = (struct io *)block_newer_io(io)) {
		if (io->merged != NEVER && io->unplaced && io->device == step->device &&
		    io->class == step->class && io->cursor >= step->sector && io->cursor < end)
			request_place(block, request, io, io->cursor,
				      MIN(io->unplaced, (end - io->cursor) * SECTOR_BYTES), false);
	}
}

static void gather(struct block_stage *block, const struct step *step, struct request *request)
{
	while (request->cursor == step->place && request->left < step->bytes &&
	       gather_next(block, step, request))
		;
	if (request->left < step->bytes && !request->identified)
		gather_past_gap(block, step, request);
	request->cursor = step->place;
	request->left = step->bytes;
}

/* The kernel's own flush has no W, unlike an I/O that asks for one. */
static inline enum io_class request_class(struct block_stage *block, const struct step *step)
{
	if (LIKELY(step->bytes) || step->op != block->op_names[CLASS_FLUSH] ||
	    step_letters(block, step) & LETTER_WRITE)
		return step->class;
	return CLASS_FLUSH;
}

/* The request that is being inserted or issued, which this may be the first sign of. */
static struct request *request_on_its_way(struct block_stage *block, const struct step *step)
{
	enum io_class class = request_class(block, step);
	struct request *request =
		step->request ? request_by_id(block, step->request)
			      : request_at(block, step, step->place, class, REQUEST_QUEUED);

	/* A driver's own command has no position, and is not the flush that waits there. */
	if (request && !step->request && class == CLASS_EMPTY && request->op != step->op)
		request = NULL;
	if (LIKELY(request && request->left == step->bytes && request->cursor == step->place))
		return request;
	if (!request)
		request = new_request(block, step, class);
	gather(block, step, request);
	file_under(block, request, REQUEST_QUEUED);
	return request;
}

void step_insert(struct block_stage *block, const struct step *step)
{
	struct request *request = request_on_its_way(block, step);

	for (struct piece *piece = request->first; piece; piece = piece->next) {
		struct io *io = piece->io;

		if (io->merged == NEVER && io->inserted == NEVER && io->issued == NEVER)
			io->inserted = block->now;
	}
	step_concerns_request(block, request);
}

static inline void mark_issued(struct block_stage *block, const struct request *request)
{
	for (struct piece *piece = request->first; piece; piece = piece->next)
		if (piece->io->issued == NEVER)
			piece->io->issued = block->now;
}

/* One flush serves all that wait for it, and is their first issue. */
static void issue_flush(struct block_stage *block, struct request *flush)
{
	struct request *waiter;

	while ((waiter = request_in_role(block, flush->device, 0, CLASS_FLUSH,
					 REQUEST_AWAITS_FLUSH))) {
		if (!flush->io) {
			flush->share = waiter->share;
			flush->io = waiter->io;
		}
		mark_issued(block, waiter);
		step_concerns_request(block, waiter);
		lookup_remove(&block->lookup, &waiter->by_end);
	}
}

void step_issue(struct block_stage *block, const struct step *step)
{
	struct request *request = request_on_its_way(block, step);

	if (request->issued == NEVER) {
		request->sector = step->sector;
		request->bytes = step->bytes;
	}
	request->issued = block->now;
	request->cpu = block->batch->cpu[block->event];
	lookup_remove(&block->lookup, &request->by_end);
	file_under(block, request, REQUEST_ISSUED);
	mark_issued(block, request);
	/* The kernel takes off the flags that it serves with flushes of its own. */
	if (UNLIKELY(request->flush_letters) && step->bytes)
		request->sequenced = request->flush_letters & ~step_letters(block, step);
	if (UNLIKELY(request->class == CLASS_FLUSH))
		issue_flush(block, request);
	step_concerns_request(block, request);
}

/* A driver may hand a request back, or fail it, before any issue. */
static inline struct request *request_with_driver(struct block_stage *block,
						  const struct step *step, enum io_class class)
{
	struct request *request = request_at(block, step, step->place, class, REQUEST_ISSUED);

	return request ? request : request_at(block, step, step->place, class, REQUEST_QUEUED);
}

void step_requeue(struct block_stage *block, const struct step *step)
{
	struct request *request =
		step->request ? request_by_id(block, step->request)
			      : request_with_driver(block, step, request_class(block, step));

	if (!request) {
		block->unmatched_events++;
		return;
	}
	request->requeues++;
	file_under(block, request, REQUEST_QUEUED);
	step_concerns_request(block, request);
}

/* A completion without bytes may be many things, and nothing but the sector tells them apart. */
static struct request *request_completing_nothing(struct block_stage *block,
						  const struct step *step)
{
	bool written = step_letters(block, step) & LETTER_WRITE;
	struct request *request = NULL;

	if (request_class(block, step) == CLASS_FLUSH)
		return request_with_driver(block, step, CLASS_FLUSH);
	if (written)
		request = request_at(block, step, step->sector, CLASS_WRITE, REQUEST_DRAINED);
	/* SCSI reports that none of a failed request was done, before it fails or retries it. */
	if (!request && (step->sector || !written))
		request = request_at(block, step, step->sector, written ? CLASS_WRITE : CLASS_READ,
				     REQUEST_ISSUED);
	if (!request)
		request = request_with_driver(block, step, CLASS_EMPTY);
	return request ? request : request_at(block, step, 0, CLASS_OTHER, REQUEST_ISSUED);
}

static void note_error(struct request *request, const struct step *step, int64_t error)
{
	uint64_t end = sector_after(step->sector, step->bytes);

	request->error = request->error ? request->error : error;
	for (struct piece *piece = request->first; piece; piece = piece->next) {
		if (step->bytes < request->left && piece->sector >= end)
			break;
		if (!piece->io->error)
			piece->io->error = error;
	}
}

static void complete_request(struct block_stage *block, const struct step *step,
			     struct request *request)
{
	int64_t error = (int64_t)row_get(step->row, BLOCK_ERROR);
	bool whole = step->bytes >= request->left || request->class == CLASS_OTHER;
	bool last = whole && !(request->sequenced && request->left);

	if (row_has(step->row, BLOCK_LAST))
		last = row_value(step->row, BLOCK_LAST);
	if (UNLIKELY(error))
		note_error(request, step, error);
	step_concerns_request(block, request);
	if (LIKELY(last)) {
		request_end(block, request, true);
	} else if (whole) {
		report_request(block, request, true);
		request->left = 0;
		file_under(block, request, REQUEST_DRAINED);
		await_flush(block, request);
	} else if (step->bytes) {
		request->cursor = sector_after(request->cursor, step->bytes);
		request->left -= step->bytes;
		file_under(block, request, REQUEST_ISSUED);
		if (!request->sequenced)
			request_trim(block, request);
	}
}

void step_complete(struct block_stage *block, const struct step *step)
{
	struct request *request = NULL;

	if (step->request)
		request = request_by_id(block, step->request);
	else if (!step->io && step->bytes)
		request = request_with_driver(block, step, step->class);
	else if (!step->io)
		request = request_completing_nothing(block, step);
	if (LIKELY(request))
		complete_request(block, step, request);
	else if (!step_complete_io(block, step))
		block->unmatched_events++;
}

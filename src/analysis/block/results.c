/* Makes the rows of `ios` and `requests`, and works out which layer of a stack was slow. */
#include "analysis/block/flight.h"

/* No real stack is deeper, and a forged one may be a loop. */
#define LAYERS_MAX 16

/* How long the layers below an I/O were at work, and the slowest of them. */
struct below {
	int64_t since, until;
	struct slow {
		uint64_t device;
		int64_t time;
	} slow;
};

static struct below below_of(const struct io *io)
{
	if (io->below_since == NEVER)
		return (struct below){ NEVER };
	return (struct below){ io->below_since,
			       io->below_until,
			       { io->slow_device, io->slow_time } };
}

static void below_add(struct below *below, int64_t since, int64_t until, struct slow slow)
{
	bool first = below->since == NEVER;

	below->since = first ? since : MIN(below->since, since);
	below->until = until;
	if (first || slow.time > below->slow.time)
		below->slow = slow;
}

static struct slow slowest_layer(const struct io *io, const struct below *below, int64_t now)
{
	struct slow own = { io->device->number, elapsed(io->queued, now) };

	if (below->since == NEVER)
		return own;
	own.time -= elapsed(below->since, below->until);
	return own.time > below->slow.time ? own : below->slow;
}

void report_to_parent(struct block_stage *block, const struct io *io)
{
	struct io *parent = io_by_id(block, io->parent);

	if (!parent)
		return;
	struct below own = below_of(io), below = below_of(parent);

	below_add(&below, io->queued, block->now, slowest_layer(io, &own, block->now));
	parent->below_since = below.since;
	parent->below_until = below.until;
	parent->slow_device = below.slow.device;
	parent->slow_time = below.slow.time;
}

static inline void set_interval(struct row row, unsigned field, int64_t from, int64_t to)
{
	if (from != NEVER && to != NEVER)
		row_set(row, field, (uint64_t)elapsed(from, to));
}

static inline void set_unless_zero(struct row row, unsigned field, uint64_t value)
{
	if (value)
		row_set(row, field, value);
}

static void set_stages(struct row row, const struct io *io)
{
	set_interval(row, IOS_Q2Q, io->previous_queued, io->queued);
	set_interval(row, IOS_Q2A, io->queued, io->remapped);
	set_interval(row, IOS_Q2G, io->queued, io->got);
	set_interval(row, IOS_G2I, io->got, io->inserted);
	set_interval(row, IOS_Q2M, io->queued, io->merged);
	set_interval(row, IOS_I2D, io->inserted, io->issued);
	set_interval(row, IOS_M2D, io->merged, io->issued);
}

/* `end` is NEVER if it did not complete. */
static struct row add_io_row(const struct block_stage *block, struct batch *batch,
			     const struct io *io, const struct below *below, int64_t end,
			     uint32_t ended_by)
{
	struct row row =
		batch_add_result(batch, RESULT_IOS, io->queued, io->cpu, io->share.owner, ended_by);
	int32_t submitter = trace_actor(batch->trace, io->submitter)->tid;
	int64_t issued = end != NEVER && io->issued > end ? NEVER : io->issued;

	row_set(row, IOS_ID, io->id);
	set_unless_zero(row, IOS_PARENT, io->parent);
	row_set(row, IOS_DEVICE, io->device->number);
	set_unless_zero(row, IOS_OP, io->op);
	row_set(row, IOS_SECTOR, io->sector);
	row_set(row, IOS_BYTES, io->bytes);
	set_unless_zero(row, IOS_PATH, io->share.path);
	set_unless_zero(row, IOS_KIND, io->share.kind);
	if (io->has_inode)
		row_set(row, IOS_INODE, io->inode);
	if (io->has_offset)
		row_set(row, IOS_OFFSET, io->offset);
	if (submitter != ID_UNKNOWN)
		row_set(row, IOS_SUBMITTER_TID, (uint64_t)submitter);
	set_interval(row, IOS_Q2D, io->queued, issued);
	set_interval(row, IOS_D2C, issued, end);
	set_interval(row, IOS_Q2C, io->queued, end);
	if (below->since != NEVER && end != NEVER) {
		struct slow slow = slowest_layer(io, below, end);

		row_set(row, IOS_SLOW_DEVICE, slow.device);
		row_set(row, IOS_SLOW_TIME, (uint64_t)slow.time);
	}
	if (block->want_stages)
		set_stages(row, io);
	return row;
}

void report_io(struct block_stage *block, const struct io *io, bool completed)
{
	struct below below = below_of(io);
	struct row row = add_io_row(block, block->batch, io, &below, completed ? block->now : NEVER,
				    block->event);

	if (completed || io->error)
		row_set(row, IOS_ERROR, (uint64_t)io->error);
}

/* Follows the oldest outstanding child on each layer, which has been waiting longest. */
static struct below below_outstanding(const struct io *io, int64_t now, unsigned depth)
{
	struct below below = below_of(io);
	const struct io *child = io->remapped == NEVER ? NULL : block_newer_io(io);

	while (child && child->queued <= now && child->parent != io->id)
		child = block_newer_io(child);
	if (child && child->queued <= now && depth < LAYERS_MAX) {
		struct below further = below_outstanding(child, now, depth + 1);

		below_add(&below, child->queued, now, slowest_layer(child, &further, now));
	}
	return below;
}

struct row block_add_outstanding(struct block_stage *block, struct batch *batch,
				 const struct io *io, int64_t now)
{
	struct below below = below_outstanding(io, now, 0);

	return add_io_row(block, batch, io, &below, now, NO_EVENT);
}

void report_request(struct block_stage *block, struct request *request, bool completed)
{
	if (!block->want_requests || request->reported || request->issued == NEVER)
		return;
	struct row row = batch_add_result(block->batch, RESULT_REQUESTS, request->issued,
					  request->cpu, request->share.owner, block->event);
	int64_t end = completed ? block->now : NEVER;

	request->reported = true;
	row_set(row, REQUESTS_DEVICE, request->device->number);
	set_unless_zero(row, REQUESTS_OP, request->op);
	if (request->bytes)
		row_set(row, REQUESTS_SECTOR, request->sector);
	row_set(row, REQUESTS_BYTES, request->bytes);
	set_unless_zero(row, REQUESTS_PATH, request->share.path);
	set_unless_zero(row, REQUESTS_KIND, request->share.kind);
	set_interval(row, REQUESTS_Q2D, request->queued, request->issued);
	set_interval(row, REQUESTS_D2C, request->issued, end);
	set_interval(row, REQUESTS_Q2C, request->queued, end);
	if (completed || request->error)
		row_set(row, REQUESTS_ERROR, (uint64_t)request->error);
	set_unless_zero(row, REQUESTS_IO, request->io);
	row_set(row, REQUESTS_IOS, request->ios);
	row_set(row, REQUESTS_REQUEUES, request->requeues);
}

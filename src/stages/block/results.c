/* Makes the rows of `ios` and `requests`, and works out which layer of a stack was slow. */
#include "stages/block/inflight.h"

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

/* A row being filled. Noting what is present only once, at the end, is much cheaper than row_set.
 */
struct draft {
	struct row row;
	uint64_t present;
};

static inline void put_if(struct draft *draft, unsigned field, bool present, uint64_t value)
{
	if (present) {
		draft->row.rows->columns[field][draft->row.index] = value;
		draft->present |= BIT(field);
	}
}

static inline void put(struct draft *draft, unsigned field, uint64_t value)
{
	put_if(draft, field, true, value);
}

static inline void put_unless_zero(struct draft *draft, unsigned field, uint64_t value)
{
	put_if(draft, field, value != 0, value);
}

static inline void put_interval(struct draft *draft, unsigned field, int64_t from, int64_t to)
{
	put_if(draft, field, from != NEVER && to != NEVER, (uint64_t)elapsed(from, to));
}

static inline void draft_finish(const struct draft *draft)
{
	draft->row.rows->present[draft->row.index] = draft->present;
}

static inline void put_phases(struct draft *draft, const struct io *io)
{
	put_interval(draft, IOS_Q2Q, io->previous_queued, io->queued);
	put_interval(draft, IOS_Q2A, io->queued, io->remapped);
	put_interval(draft, IOS_Q2G, io->queued, io->got);
	put_interval(draft, IOS_G2I, io->got, io->inserted);
	put_interval(draft, IOS_Q2M, io->queued, io->merged);
	put_interval(draft, IOS_I2D, io->inserted, io->issued);
	put_interval(draft, IOS_M2D, io->merged, io->issued);
}

/* `end` is NEVER if it did not complete. */
static struct row add_io_row(const struct block_stage *block, struct batch *batch,
			     const struct io *io, const struct below *below, int64_t end,
			     uint32_t ended_by)
{
	int32_t submitter = trace_task_info(batch->trace, io->submitter)->tid;
	int64_t issued = end != NEVER && io->issued > end ? NEVER : io->issued;
	struct draft draft = { batch_add_result(batch, RESULT_IOS, io->queued, io->cpu,
						io->share.owner, ended_by) };

	put(&draft, IOS_ID, io->id);
	put_unless_zero(&draft, IOS_PARENT, io->parent);
	put(&draft, IOS_DEVICE, io->device->number);
	put_unless_zero(&draft, IOS_OP, io->op);
	put(&draft, IOS_SECTOR, io->sector);
	put(&draft, IOS_BYTES, io->bytes);
	put_unless_zero(&draft, IOS_PATH, io->share.path);
	put_unless_zero(&draft, IOS_KIND, io->share.kind);
	put_if(&draft, IOS_INODE, io->has_inode, io->inode);
	put_if(&draft, IOS_OFFSET, io->has_offset, io->offset);
	put_if(&draft, IOS_SUBMITTER_TID, submitter != ID_UNKNOWN, (uint64_t)submitter);
	if (UNLIKELY(io->limited)) {
		put(&draft, IOS_LIMITED, true);
		put_interval(&draft, IOS_THROTTLED, io->held_since, io->queued);
	}
	put_interval(&draft, IOS_Q2D, io->queued, issued);
	put_interval(&draft, IOS_D2C, issued, end);
	put_interval(&draft, IOS_Q2C, io->queued, end);
	if (below->since != NEVER && end != NEVER) {
		struct slow slow = slowest_layer(io, below, end);

		put(&draft, IOS_SLOW_DEVICE, slow.device);
		put(&draft, IOS_SLOW_TIME, (uint64_t)slow.time);
	}
	if (block->want_phases)
		put_phases(&draft, io);
	draft_finish(&draft);
	return draft.row;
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
	int64_t end = completed ? block->now : NEVER;
	struct draft draft = { batch_add_result(block->batch, RESULT_REQUESTS, request->issued,
						request->cpu, request->share.owner, block->event) };

	request->reported = true;
	put(&draft, REQUESTS_DEVICE, request->device->number);
	put_unless_zero(&draft, REQUESTS_OP, request->op);
	put_if(&draft, REQUESTS_SECTOR, request->bytes != 0, request->sector);
	put(&draft, REQUESTS_BYTES, request->bytes);
	put_unless_zero(&draft, REQUESTS_PATH, request->share.path);
	put_unless_zero(&draft, REQUESTS_KIND, request->share.kind);
	put_interval(&draft, REQUESTS_Q2D, request->queued, request->issued);
	put_interval(&draft, REQUESTS_D2C, request->issued, end);
	put_interval(&draft, REQUESTS_Q2C, request->queued, end);
	put_if(&draft, REQUESTS_ERROR, completed || request->error, (uint64_t)request->error);
	put_unless_zero(&draft, REQUESTS_IO, request->io);
	put(&draft, REQUESTS_IOS, request->ios);
	put(&draft, REQUESTS_REQUEUES, request->requeues);
	draft_finish(&draft);
}

/* Follows I/Os where no request is involved: queueing, owners, splits, and the way down a stack. */
#include "stages/block/extent.h"
#include "stages/block/steps.h"

/* In place of a size, in the key of a remap that has the kernel's identity. */
#define BY_IDENTITY UINT64_MAX

struct io *io_unplaced_at(const struct block_stage *block, const struct step *step, uint64_t sector)
{
	struct node *oldest = lookup_find(&block->lookup, sector,
					  subkey_of(step->device, step->class, IO_UNPLACED));
	struct node *node = oldest;

	for (int i = 0; node && i < CANDIDATES_MAX; i++, node = node->next) {
		struct io *io = CONTAINER_OF(node, struct io, by_cursor);

		if (io->submitter == step->task_info)
			return io;
		if (node->next == oldest)
			break;
	}
	return oldest ? CONTAINER_OF(oldest, struct io, by_cursor) : NULL;
}

/*
 * The device is no part of the key: a remap onto a partition may name the disk, and the one that
 * follows it names the partition. The queue comes right after, so a small table is enough.
 */
static struct remap *remap_slot(struct block_stage *block, uint64_t key, uint64_t subkey)
{
	uint64_t hash = (key ^ subkey << 32) * UINT64_C(0x9e3779b97f4a7c15);

	return &block->remaps[hash >> (64 - REMAP_SLOT_BITS)];
}

static bool remap_take(struct block_stage *block, uint64_t key, uint64_t subkey,
		       struct remap *taken)
{
	struct remap *slot = remap_slot(block, key, subkey);

	if (LIKELY(!block->has_remaps || !slot->awaited || slot->key != key ||
		   slot->subkey != subkey))
		return false;
	slot->awaited--;
	*taken = *slot;
	return true;
}

static void remap_announce(struct block_stage *block, struct remap remap)
{
	struct remap *slot = remap_slot(block, remap.key, remap.subkey);

	/* A mirror sends one I/O to the same sector of several disks. */
	if (slot->awaited && slot->key == remap.key && slot->subkey == remap.subkey &&
	    slot->parent == remap.parent) {
		slot->awaited++;
		return;
	}
	block->has_remaps = true;
	*slot = remap;
	slot->awaited = 1;
}

static void adopt(struct block_stage *block, const struct step *step, struct io *io)
{
	struct remap remap = { .time = block->now };

	if (step->io) {
		remap_take(block, step->io, BY_IDENTITY, &remap);
		remap.parent = row_get(step->row, QUEUE_PARENT);
	} else {
		remap_take(block, step->place, step->bytes, &remap);
	}
	struct io *parent = remap.parent ? io_by_id(block, remap.parent) : NULL;

	io->parent = remap.parent;
	if (!parent)
		return;
	io->share = parent->share;
	io->share.bytes = 0;
	if (parent->remapped == NEVER)
		parent->remapped = remap.time;
}

/* Without the kernel's identities, an I/O is indexed by id only once something refers to it. */
static uint64_t refer_to(struct block_stage *block, struct io *io)
{
	if (!io->by_id.next)
		lookup_put(&block->lookup, &io->by_id, io->id, IO_BY_ID);
	return io->id;
}

/* Some older kernels queue the rest of a split I/O a second time. */
static bool continues_split(struct block_stage *block, const struct step *step)
{
	struct io *io = io_by_id(block, step->device->last_split);

	step->device->last_split = 0;
	if (!io || io->submitter != step->task_info || io->class != step->class ||
	    io->split_sector != step->sector ||
	    sector_after(io->sector, io->bytes) != sector_after(step->sector, step->bytes))
		return false;
	step_concerns(block, io);
	return true;
}

static void note_limit(struct io *io, struct row queue)
{
	io->limited = true;
	io->held_since = NEVER;
	if (row_has(queue, QUEUE_THROTTLED))
		io->held_since =
			wrapping_sub(io->queued, (int64_t)row_value(queue, QUEUE_THROTTLED));
}

void step_queue(struct block_stage *block, const struct step *step)
{
	struct device *device = step->device;

	if (UNLIKELY(device->last_split) && continues_split(block, step))
		return;
	struct io *io = io_begin(block);

	io->device = device;
	io->id = step->io ? step->io : ++block->last_id;
	io->sector = io->cursor = step->sector;
	io->bytes = io->unplaced = step->bytes;
	io->share = (struct share){ .owner = step->task_info };
	io->submitter = step->task_info;
	io->op = step->op;
	io->class = step->class;
	io->cpu = block->batch->cpu[block->event];
	io->previous_queued = device->last_queued;
	device->last_queued = block->now;
	adopt(block, step, io);
	if (UNLIKELY(row_get(step->row, QUEUE_LIMITED)))
		note_limit(io, step->row);
	if (step->io)
		lookup_put(&block->lookup, &io->by_id, io->id, IO_BY_ID);
	lookup_put(&block->lookup, &io->by_cursor, step->place,
		   subkey_of(device, io->class, IO_UNPLACED));
	if (io->class == CLASS_DISCARD)
		lookup_put(&block->lookup, &io->by_end, 0, subkey_of(device, io->class, IO_LOOSE));
	if (UNLIKELY(!device->has_requests) && step_letters(block, step) & LETTER_PREFLUSH)
		device->last_flush = refer_to(block, io);
	step_concerns(block, io);
}

/*
 * NVMe's multipath hands a bio on to a path without queueing it again, and completes on the
 * namespace only the first bio of each request. So where a request takes what a remap has
 * announced, the I/O begins by itself.
 */
struct io *io_arriving_on_path(struct block_stage *block, const struct step *step)
{
	const struct remap *remap = remap_slot(block, step->place, step->bytes);

	if (!remap->awaited || remap->key != step->place || remap->subkey != step->bytes)
		return NULL;
	const struct io *parent = io_by_id(block, remap->parent);
	int64_t remapped = remap->time;

	/* A device that has traced a queue is no path. */
	if (!parent || parent->bytes != step->bytes || parent->ends_parent ||
	    parent->device == step->device ||
	    (step->device->last_queued != NEVER && !step->device->is_path))
		return NULL;
	step_queue(block, step);
	struct io *io = io_unplaced_at(block, step, step->place);

	step->device->is_path = true;
	if (io) {
		io->queued = remapped;
		io->ends_parent = true;
	}
	return io;
}

void step_extent(struct block_stage *block, struct row row)
{
	struct io *io = io_by_id(block, row_get(row, EXTENT_IO));
	struct share share = { row_get(row, EXTENT_BYTES), extent_owner(block->stage.trace, row),
			       (string_id)row_get(row, EXTENT_PATH),
			       (string_id)row_get(row, EXTENT_KIND) };

	if (io)
		step_concerns(block, io);
	if (block->want_owners)
		block->batch->owner[block->event] = share.owner;
	if (!io || share.bytes <= io->share.bytes)
		return;
	io->share = share;
	io->has_inode = row_has(row, EXTENT_INODE);
	io->inode = row_get(row, EXTENT_INODE);
	io->has_offset = row_has(row, EXTENT_OFFSET);
	io->offset = row_get(row, EXTENT_OFFSET);
	if (block->want_owners)
		*map_at(&block->extent_owners, io->id, 0) = share.owner;
}

static bool io_covers(const struct io *io, const struct step *step, uint64_t sector)
{
	return io && io->class == step->class && sector >= io->sector &&
	       sector < sector_after(io->sector, io->bytes);
}

/* The I/O that has this sector, on a layer that may have sent it or a part of it down already. */
static struct io *io_holding(struct block_stage *block, const struct step *step, uint64_t sector)
{
	struct io *io = io_unplaced_at(block, step, sector);

	if (io)
		return io;
	io = io_by_id(block, step->device->last_remapped);
	if (io_covers(io, step, sector))
		return io;
	struct node *node = lookup_find(&block->lookup, sector,
					subkey_of(step->device, step->class, IO_BY_START));

	return node ? CONTAINER_OF(node, struct io, by_start) : NULL;
}

void step_split(struct block_stage *block, const struct step *step)
{
	struct device *device = step->device;
	struct io *io = step->io ? io_by_id(block, step->io) : io_holding(block, step, step->place);

	if (!io)
		return;
	step_concerns(block, io);
	if (step->io)
		return;
	io->split_sector = row_get(step->row, SPLIT_SECTOR);
	device->last_split = refer_to(block, io);
	device->has_splits = true;
	if (!device->has_requests)
		lookup_put(&block->lookup, &io->by_end, sector_after(io->sector, io->bytes),
			   subkey_of(device, io->class, IO_BY_END));
}

/* The I/O above, which has now handed these bytes down. */
static struct io *remap_source(struct block_stage *block, const struct step *step, uint64_t sector)
{
	const uint64_t *known = map_find(&block->devices, row_get(step->row, REMAP_FROM_DEVICE), 0);
	struct step above = *step;

	above.device = known ? (struct device *)(uintptr_t)*known : NULL;
	if (!above.device || above.device->has_requests)
		return NULL;
	/* A layer sends a flush down at once, and by itself even if the I/O also has data. */
	struct io *io = step->bytes ? NULL : io_by_id(block, above.device->last_flush);

	io = io ? io : io_holding(block, &above, sector);
	if (!io)
		return NULL;
	above.device->last_remapped = refer_to(block, io);
	if (!step->bytes)
		return io;
	if (!io->by_start.next)
		lookup_put(&block->lookup, &io->by_start, io->sector,
			   subkey_of(io->device, io->class, IO_BY_START));
	if (io->cursor == sector)
		io_advance(block, io, step->bytes);
	return io;
}

void step_remap(struct block_stage *block, const struct step *step)
{
	if (step->io) {
		remap_announce(block, (struct remap){ step->io, BY_IDENTITY, 0, block->now });
		if (block->want_links)
			*VECTOR_ADD(block->links) = (struct block_link){ block->event, step->io };
		return;
	}
	uint64_t from = step->bytes ? row_get(step->row, REMAP_FROM_SECTOR) : 0;
	struct io *parent = remap_source(block, step, from);
	struct remap remap = { .time = block->now };

	if (!parent && remap_take(block, from, step->bytes, &remap))
		parent = io_by_id(block, remap.parent);
	if (!parent)
		return;
	remap_announce(block, (struct remap){ step->place, step->bytes, parent->id, remap.time });
	step_concerns(block, parent);
}

static void complete_directly(struct block_stage *block, const struct step *step, struct io *io,
			      bool last)
{
	int64_t error = (int64_t)row_get(step->row, BLOCK_ERROR);

	step_concerns(block, io);
	io->error = io->error ? io->error : error;
	if (last)
		io_end(block, io, true);
}

/* An I/O that went down a stack. The completion of a split one names only its last part. */
static struct io *remapped_io(const struct block_stage *block, const struct step *step)
{
	struct node *oldest = lookup_find(&block->lookup, step->sector,
					  subkey_of(step->device, step->class, IO_BY_START));
	struct node *node = oldest;

	for (int i = 0; node && i < CANDIDATES_MAX; i++, node = node->next)
		if (CONTAINER_OF(node, struct io, by_start)->bytes == step->bytes)
			return CONTAINER_OF(node, struct io, by_start);
	node = lookup_find(&block->lookup, sector_after(step->sector, step->bytes),
			   subkey_of(step->device, step->class, IO_BY_END));
	return node ? CONTAINER_OF(node, struct io, by_end) : NULL;
}

/* Also serves a trace that has only the queues and the completions of merged requests. */
static bool complete_unplaced(struct block_stage *block, const struct step *step)
{
	uint64_t done = 0;
	bool found = false;

	do {
		struct io *io = io_unplaced_at(block, step, sector_after(step->place, done));

		if (!io)
			break;
		uint64_t bytes = MIN(io->unplaced, step->bytes - done);

		io_advance(block, io, bytes);
		complete_directly(block, step, io, !io->unplaced && !io->open_pieces);
		done += bytes;
		found = true;
	} while (done < step->bytes);
	return found;
}

bool step_complete_io(struct block_stage *block, const struct step *step)
{
	struct io *io = step->io ? io_by_id(block, step->io) : remapped_io(block, step);

	if (io) {
		complete_directly(block, step, io,
				  !row_has(step->row, BLOCK_LAST) ||
					  row_value(step->row, BLOCK_LAST));
		return true;
	}
	if (step->io)
		return false;
	/* Some layers also complete the earlier parts of a split I/O, which end nothing. */
	return complete_unplaced(block, step) ||
	       (step->device->has_splits && !step->device->has_requests);
}

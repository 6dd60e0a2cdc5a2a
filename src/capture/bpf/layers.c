/*
 * A remap says where on the upper device a bio comes from, and mostly that is enough. There are two
 * other cases. A layer may pass down the very bio that it got, as NVMe multipath does; then only
 * the lower I/O is seen to complete. And an array with parity reads and writes blocks that no upper
 * I/O has: those are made on behalf of whichever I/O touches the same stripe.
 */
#include "capture/bpf/layers.h"

/* The I/O above, and the sector of it that answers to the start of the bio. */
struct upper {
	struct io *io;
	uint64_t sector;
	bool same_data;
};

static uint64_t sectors_of(const struct disk_record *record)
{
	return record->header.detail >> SECTOR_BITS;
}

static struct upper find_in_stripe(struct io_ids *io_ids, const struct disk_record *remap,
				   struct md_geometry geometry)
{
	uint64_t on_member = remap->sector - geometry.data_start;
	uint64_t stripe = on_member / geometry.chunk * geometry.chunk * geometry.data_disks;
	uint64_t first = stripe + on_member % geometry.chunk;
	struct place place = { (uint32_t)remap->from_device, remap->op, remap->from_sector,
			       sectors_of(remap) };
	struct io *io;

	/* A block of parity is said to come from sector 0. */
	if (place.sector >= first && (io = io_ids_find_overlap(io_ids, place)))
		return (struct upper){ io, place.sector, true };
	/* What is read to work out new parity is the writer's, and to rebuild data the reader's. */
	for (unsigned pass = 0; pass < 2; pass++) {
		place.op = pass == 0 && remap->op == DISK_READ ? DISK_WRITE : remap->op;
		for (unsigned disk = 0; disk < geometry.data_disks; disk++) {
			place.sector = first + disk * geometry.chunk;
			if ((io = io_ids_find_overlap(io_ids, place)))
				return (struct upper){ io, place.sector, false };
		}
	}
	return (struct upper){ 0 };
}

static bool is_passed_down(const struct io *io, const struct disk_record *remap)
{
	return io && io->queued && io->transfer.disk == remap->from_device &&
	       remap->from_sector >= io->transfer.sector &&
	       remap->from_sector + sectors_of(remap) <= io->transfer.end_sector;
}

static struct upper find_upper(struct io_ids *io_ids, struct md_stripes *stripes,
			       const struct disk_record *remap)
{
	struct md_geometry geometry =
		md_stripes_find(stripes, (uint32_t)remap->from_device, remap->device);

	if (geometry.data_disks && sectors_of(remap) && remap->sector >= geometry.data_start)
		return find_in_stripe(io_ids, remap, geometry);
	return (struct upper){ io_ids_find_upper(io_ids, remap), remap->from_sector, true };
}

static void inherit(struct io *io, struct upper upper, uint32_t bytes)
{
	const struct transfer *above = &upper.io->transfer;
	uint64_t start = MAX(upper.sector, above->sector);
	uint64_t end = MIN(upper.sector + (bytes >> SECTOR_BITS), above->end_sector);
	uint64_t skip = (start - above->sector) << SECTOR_BITS;
	uint32_t shared = start < end ? (uint32_t)(end - start) << SECTOR_BITS : 0;
	struct extents part = { 0 };

	io->parent = above->id;
	io->of_scope = upper.io->of_scope;
	if (upper.same_data && shared == bytes) {
		extents_add_part(&io->extents, &upper.io->extents, skip, bytes);
		return;
	}
	extents_add_part(&part, &upper.io->extents, skip, shared);
	extents_add_scaled(&io->extents, &part, bytes);
	VECTOR_FREE(part);
}

struct io *layers_add_lower(struct io_ids *io_ids, struct md_stripes *stripes,
			    const struct disk_record *remap, int64_t time)
{
	struct upper upper = { io_ids_find_bio(io_ids, remap->object), remap->from_sector, true };
	struct io *io;

	if (is_passed_down(upper.io, remap)) {
		io = io_ids_pass_down(io_ids, upper.io, remap, time);
		/* A path of a multipath disk has no node by which it could have been chosen. */
		io->shown = upper.io->shown && remap->flags & DISK_HIDDEN;
	} else {
		io = io_ids_add_io(io_ids, remap, time);
		upper = find_upper(io_ids, stripes, remap);
	}
	if (upper.io)
		inherit(io, upper, remap->header.detail);
	return io;
}

/* The block layer's events, but for block.queue, which queue.bpf.c has. */
#include "capture/bpf/programs/disk.h"

#define OP_MASK 0xff
#define GENHD_FL_HIDDEN 2

enum req_op {
	REQ_OP_READ,
	REQ_OP_WRITE,
	REQ_OP_FLUSH,
	REQ_OP_DISCARD,
	REQ_OP_SECURE_ERASE,
	REQ_OP_ZONE_APPEND,
	REQ_OP_WRITE_ZEROES,
};

enum req_flag_bits {
	__REQ_SYNC,
	__REQ_META,
	__REQ_IDLE,
	__REQ_FUA,
	__REQ_PREFLUSH,
	__REQ_RAHEAD,
	__REQ_SWAP,
};

#define IS_OP(name) ((opf & OP_MASK) == bpf_core_enum_value(enum req_op, name))
#define FLAG(name, ours) ((opf >> bpf_core_enum_value(enum req_flag_bits, name) & 1) * (ours))

/* Gives the disk_op in the low byte, and the disk_flags above it. */
__noinline __u32 translate_operation(__u32 opf)
{
	__u32 flags = FLAG(__REQ_SYNC, DISK_SYNC) | FLAG(__REQ_META, DISK_META) |
		      FLAG(__REQ_IDLE, DISK_IDLE) | FLAG(__REQ_FUA, DISK_FUA) |
		      FLAG(__REQ_PREFLUSH, DISK_PREFLUSH) | FLAG(__REQ_RAHEAD, DISK_READAHEAD) |
		      FLAG(__REQ_SWAP, DISK_SWAP);

	if (IS_OP(REQ_OP_READ))
		return flags << 8 | DISK_READ;
	if (IS_OP(REQ_OP_WRITE) || IS_OP(REQ_OP_ZONE_APPEND))
		return flags << 8 | DISK_WRITE;
	flags |= DISK_PAGELESS;
	if (IS_OP(REQ_OP_WRITE_ZEROES))
		return flags << 8 | DISK_WRITE;
	if (IS_OP(REQ_OP_DISCARD) || IS_OP(REQ_OP_SECURE_ERASE))
		return flags << 8 | DISK_DISCARD;
	return flags << 8 | (IS_OP(REQ_OP_FLUSH) ? DISK_FLUSH : DISK_OTHER);
}

static __always_inline void set_operation(struct disk_record *event, __u32 opf)
{
	__u32 both = translate_operation(opf);

	event->op = both;
	event->flags = both >> 8;
}

__noinline int describe_bio(__u64 address, struct disk_record *event)
{
	struct bio *bio = (void *)address;
	struct block_device *device = PEEK(bio, bi_bdev);
	struct gendisk *disk = PEEK(device, bd_disk);

	if (!event)
		return 0;
	event->disk = disk_number(disk);
	if (!disk_is_followed(event->disk))
		return 0;
	event->header.detail = PEEK(bio, bi_iter.bi_size);
	event->object = address;
	event->sector = PEEK(bio, bi_iter.bi_sector);
	event->device = PEEK(device, bd_dev);
	event->status = PEEK(bio, bi_status);
	set_operation(event, PEEK(bio, bi_opf));
	if (!PEEK(PEEK(disk, queue), mq_ops))
		event->flags |= DISK_NO_REQUESTS;
	if (PEEK(device, bd_holder))
		event->flags |= DISK_HELD;
	if (PEEK(disk, flags) & GENHD_FL_HIDDEN)
		event->flags |= DISK_HIDDEN;
	return 1;
}

__noinline int describe_request(__u64 address, struct disk_record *event)
{
	struct request *request = (void *)address;

	if (!event)
		return 0;
	event->device = event->disk = disk_number(PEEK(PEEK(request, q), disk));
	if (!disk_is_followed(event->disk))
		return 0;
	event->header.detail = PEEK(request, __data_len);
	event->object = address;
	event->sector = PEEK(request, __sector);
	event->first_bio = (__u64)PEEK(request, bio);
	event->last_bio = (__u64)PEEK(request, biotail);
	set_operation(event, PEEK(request, cmd_flags));
	if (PEEK(request, end_io))
		event->flags |= DISK_WATCHED;
	return 1;
}

/* A trace of some processes does not name the others that happen to run while its I/O goes on. */
static __always_inline __u32 runner_flags(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (is_ktrail(task))
		return RECORD_NO_TASK;
	if (settings.owners != OWNERS_OF_SCOPE || task->flags & PF_KTHREAD)
		return 0;
	return bystander_flags();
}

static __always_inline int send_disk_event(__u64 *ctx, const __u32 kind,
					   const struct disk_record *event)
{
	struct disk_record *record;
	struct claim claim;

	record = disk_claim(&claim, sizeof(*record), kind, runner_flags(), event->header.detail);
	if (!record)
		return 0;
	copy_body(record, event);
	ring_commit(ctx, &claim);
	return 0;
}

static __always_inline int send_bio(__u64 *ctx, const __u32 kind, const __u32 argument)
{
	struct disk_record event = {};

	return describe_bio(raw_argument(ctx, argument), &event)
		       ? send_disk_event(ctx, kind, &event)
		       : 0;
}

static __always_inline int send_request(__u64 *ctx, const __u32 kind)
{
	struct disk_record event = {};

	return describe_request(raw_argument(ctx, 0), &event) ? send_disk_event(ctx, kind, &event)
							      : 0;
}

PROGRAM(block_getrq, block_getrq, FOLLOWS_IO, .order = ATTACH_MIDDLE)
{
	return send_bio(ctx, RECORD_GETRQ, 0);
}

PROGRAM(block_backmerge, block_bio_backmerge, FOLLOWS_IO, .order = ATTACH_MIDDLE)
{
	return send_bio(ctx, RECORD_BACKMERGE, 0);
}

PROGRAM(block_frontmerge, block_bio_frontmerge, FOLLOWS_IO, .order = ATTACH_MIDDLE)
{
	return send_bio(ctx, RECORD_FRONTMERGE, 0);
}

PROGRAM(block_absorb, block_rq_merge, FOLLOWS_IO, .order = ATTACH_MIDDLE)
{
	return send_request(ctx, RECORD_ABSORB);
}

PROGRAM(block_insert, block_rq_insert, EVENT_BIT(BLOCK_INSERT), .order = ATTACH_MIDDLE)
{
	return send_request(ctx, RECORD_INSERT);
}

PROGRAM(block_issue, block_rq_issue, FOLLOWS_IO, .order = ATTACH_MIDDLE)
{
	return send_request(ctx, RECORD_ISSUE);
}

PROGRAM(block_split, block_split, FOLLOWS_IO, .order = ATTACH_MIDDLE)
{
	struct bio *piece = ARGUMENT(struct bio *, 0);
	struct disk_record event = {};

	if (!describe_bio(address_of(piece), &event))
		return 0;
	event.parent_bio = (__u64)PEEK(piece, bi_private);
	/* The tracepoint's own sector has only 32 bits. */
	event.split_sector = event.sector + (__u32)(ARGUMENT(__u32, 1) - event.sector);
	return send_disk_event(ctx, RECORD_SPLIT, &event);
}

/* A layer that was stacked on a chosen disk after the start is followed from its first I/O on. */
static __always_inline int send_remap(__u64 *ctx, const __u32 kind, struct disk_record *event)
{
	__u32 from = ARGUMENT(__u32, 1);

	event->from_device = from;
	event->from_sector = ARGUMENT(__u64, 2);
	if (from != event->device && !disk_is_followed(from))
		bpf_map_update_elem(&disks, &from, &from, BPF_NOEXIST);
	return send_disk_event(ctx, kind, event);
}

/* The I/O of a multipath disk is seen to complete only on its paths. */
static __always_inline void follow_path(struct bio *bio, __u32 from)
{
	struct gendisk *disk = PEEK(PEEK(bio, bi_bdev), bd_disk);
	__u32 path = disk_number(disk);

	if (PEEK(disk, flags) & GENHD_FL_HIDDEN && !disk_is_followed(path) &&
	    disk_is_followed(from))
		bpf_map_update_elem(&disks, &path, &path, BPF_NOEXIST);
}

PROGRAM(block_remap, block_bio_remap, FOLLOWS_IO, .order = ATTACH_LAST)
{
	struct disk_record event = {};

	if (settings.chosen_disks)
		follow_path((void *)raw_argument(ctx, 0), ARGUMENT(__u32, 1));
	return describe_bio(raw_argument(ctx, 0), &event) ? send_remap(ctx, RECORD_REMAP, &event)
							  : 0;
}

PROGRAM(block_request_remap, block_rq_remap, EVENT_BIT(BLOCK_REMAP), .order = ATTACH_LAST)
{
	struct disk_record event = {};

	if (!describe_request(raw_argument(ctx, 0), &event))
		return 0;
	return send_remap(ctx, RECORD_REQUEST_REMAP, &event);
}

static __always_inline int send_plugging(__u64 *ctx, const __u32 kind, __u32 requests, __u32 flags)
{
	struct disk_record event = { .header.detail = requests, .op = DISK_OTHER, .flags = flags };

	event.device = event.disk = disk_number(PEEK(ARGUMENT(struct request_queue *, 0), disk));
	if (settings.owners == OWNERS_OF_SCOPE && !in_scope(bpf_get_current_task_btf()))
		return 0;
	return disk_is_followed(event.disk) ? send_disk_event(ctx, kind, &event) : 0;
}

PROGRAM(block_plug, block_plug, EVENT_BIT(BLOCK_PLUG), .order = ATTACH_LAST)
{
	return send_plugging(ctx, RECORD_PLUG, 0, 0);
}

PROGRAM(block_unplug, block_unplug, EVENT_BIT(BLOCK_UNPLUG))
{
	return send_plugging(ctx, RECORD_UNPLUG, ARGUMENT(__u32, 1),
			     ARGUMENT(__u8, 2) ? 0 : DISK_TIMER);
}

PROGRAM(block_complete, block_rq_complete, FOLLOWS_IO, .interrupts_itself = true)
{
	__u32 done = ARGUMENT(__u32, 2);
	struct disk_record event = {};

	if (!describe_request(raw_argument(ctx, 0), &event))
		return 0;
	if (done >= event.header.detail)
		event.flags |= DISK_WHOLE;
	event.header.detail = done;
	event.status = ARGUMENT(__u8, 1);
	return send_disk_event(ctx, RECORD_COMPLETE, &event);
}

PROGRAM(block_requeue, block_rq_requeue, EVENT_BIT(BLOCK_REQUEUE), .interrupts_itself = true)
{
	return send_request(ctx, RECORD_REQUEUE);
}

PROGRAM(bio_complete, block_bio_complete, FOLLOWS_IO, .interrupts_itself = true)
{
	struct bio *bio = (void *)raw_argument(ctx, 1);

	/* NVMe multipath speaks for the disk above, but only of each request's first bio. */
	if ((__u64)PEEK(PEEK(PEEK(bio, bi_bdev), bd_disk), queue) != raw_argument(ctx, 0))
		return 0;
	return send_bio(ctx, RECORD_BIO_COMPLETE, 1);
}

/* What the programs of the block layer share: its types, the device filter, and their records. */
#pragma once

#include "capture/bpf/disk_record.h"
#include "capture/bpf/programs/scope.h"

#define DISKS_MAX 4096
#define MINOR_BITS 20

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct gendisk {
	int major;
	int first_minor;
	int flags;
	struct request_queue *queue;
};

struct request_queue {
	struct gendisk *disk;
	const void *mq_ops;
	struct throtl_data *td;
};

struct block_device {
	__u32 bd_dev;
	struct gendisk *bd_disk;
	void *bd_holder;
	__u64 bd_start_sect;
	struct address_space *bd_mapping;
};

struct bvec_iter {
	__u64 bi_sector;
	unsigned int bi_size;
	unsigned int bi_idx;
	unsigned int bi_offset;
};

struct bio_vec {
	struct page *bv_page;
	unsigned int bv_len;
	unsigned int bv_offset;
};

struct bio {
	struct block_device *bi_bdev;
	__u32 bi_opf;
	__u8 bi_status;
	struct bvec_iter bi_iter;
	void *bi_private;
	struct bio_vec *bi_io_vec;
	struct bio_set *bi_pool;
	struct blkcg_gq *bi_blkg;
	void *bi_crypt_context;
};

struct bio_set {
	unsigned int front_pad;
};

struct request {
	struct request_queue *q;
	__u32 cmd_flags;
	unsigned int __data_len;
	__u64 __sector;
	struct bio *bio;
	struct bio *biotail;
	__u64 start_time_ns;
	void *end_io;
};

#pragma clang attribute pop

/* The whole disks that are followed, if `settings.chosen_disks`. The values mean nothing. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, __u32);
	__uint(max_entries, DISKS_MAX);
} disks SEC(".maps");

static __always_inline __u32 disk_number(struct gendisk *disk)
{
	return PEEK(disk, major) << MINOR_BITS | PEEK(disk, first_minor);
}

static __always_inline bool disk_is_followed(__u32 disk)
{
	return disk && (!settings.chosen_disks || bpf_map_lookup_elem(&disks, &disk));
}

/* A drop that leaves the recorder's picture of the pages or of the I/Os in flight incomplete. */
static __always_inline void note_disk_loss(void)
{
	__sync_fetch_and_add(&shared.losses.disk_records, 1);
}

static __always_inline void *disk_claim(struct claim *claim, __u32 size, const __u32 kind,
					__u32 flags, __u32 detail)
{
	void *record = task_claim(claim, size, kind, flags, detail);

	if (!record) {
		note_disk_loss();
		ring_drop(1);
	}
	return record;
}

/* Fills in all but the header from a struct bio. Gives 0 if its disk is not followed. */
int describe_bio(__u64 address, struct disk_record *event);

static __always_inline void copy_body(struct disk_record *to, const struct disk_record *from)
{
	__builtin_memcpy(&to->object, &from->object, sizeof(*to) - sizeof(to->header));
}

/* block.queue, with what the bio's pages say about where its bytes come from. */
#include "capture/bpf/programs/folio.h"
#include "capture/bpf/programs/inode.h"
#include "capture/bpf/programs/path.h"

#define IOMAP_DIRECT (1 << 4)
#define DIRECT_SLOTS 4096
#define BIO_PAGES_MAX (1 << 20)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct iomap_iter {
	struct inode *inode;
	__s64 pos;
	__u64 len;
	unsigned int flags;
};

struct kiocb {
	struct file *ki_filp;
	__s64 ki_pos;
};

struct iov_iter {
	__u64 count;
};

struct buffer_head {
	struct buffer_head *b_this_page;
	struct page *b_page;
	struct block_device *b_bdev;
};

struct bvec_iter___old {
	unsigned int bi_bvec_done;
};

struct block_device___old {
	struct inode *bd_inode;
};

#pragma clang attribute pop

/* The direct I/O that a thread last began. Its pages cannot tell: they may map another file. */
struct direct_io {
	__u64 iterator; /* on the thread's stack; or 0, and then one bio of `queued` bytes may come
			 */
	__u64 inode;
	__u64 position; /* the iterator's when it last made a bio */
	__u64 queued;   /* bytes since then */
	__u64 tid;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct direct_io);
	__uint(max_entries, DIRECT_SLOTS);
} direct_ios SEC(".maps");

static __always_inline struct direct_io *direct_slot(__u32 tid)
{
	__u32 index = tid % DIRECT_SLOTS;

	return bpf_map_lookup_elem(&direct_ios, &index);
}

/* Newer kernels make the one bio of a small direct I/O without an iterator. */
PROGRAM(direct_begin, iomap_dio_rw_begin, NEEDS_OWNERS, .optional = true)
{
	struct kiocb *call = ARGUMENT(struct kiocb *, 0);
	__u32 tid = bpf_get_current_task_btf()->pid;
	struct direct_io *direct = direct_slot(tid);

	if (direct)
		*direct = (struct direct_io){
			.inode = (__u64)PEEK(PEEK(call, ki_filp), f_inode),
			.position = call->ki_pos,
			.queued = ARGUMENT(struct iov_iter *, 1)->count,
			.tid = tid,
		};
	return 0;
}

PROGRAM(direct_step, iomap_iter, NEEDS_OWNERS)
{
	struct iomap_iter *iterator = ARGUMENT(struct iomap_iter *, 0);
	__u32 tid = bpf_get_current_task_btf()->pid;
	struct direct_io *direct = direct_slot(tid);

	if (!direct || !(iterator->flags & IOMAP_DIRECT))
		return 0;
	direct->iterator = address_of(iterator);
	direct->inode = (__u64)PEEK(iterator, inode);
	direct->position = ~0ULL;
	direct->tid = tid;
	return 0;
}

static __always_inline void set_file(struct run *run, struct inode *inode)
{
	run->file_id = inode_id(inode);
	run->inode = PEEK(inode, i_ino);
	run->deleted = !PEEK(inode, i_nlink);
}

/* Nothing says when a direct I/O ends, but then its iterator is overwritten or off the stack. */
static __always_inline bool continues_iteration(struct direct_io *direct, __u64 stack_top,
						struct run *run)
{
	struct iomap_iter *iterator = (void *)direct->iterator;
	__u64 position = PEEK(iterator, pos);

	if (direct->iterator < stack_top || (__u64)PEEK(iterator, inode) != direct->inode ||
	    !(PEEK(iterator, flags) & IOMAP_DIRECT))
		return false;
	if (direct->position != position) {
		direct->position = position;
		direct->queued = 0;
	}
	run->offset = position + direct->queued;
	direct->queued += run->bytes;
	return true;
}

/* Gives the inode of the direct I/O that the running thread is in the midst of, or 0. */
__noinline __u64 find_direct(__u64 stack_top, struct run *run)
{
	__u32 tid = bpf_get_current_task_btf()->pid;
	struct direct_io *direct = direct_slot(tid);

	if (!run || !direct || direct->tid != tid)
		return 0;
	if (!direct->iterator && direct->queued == run->bytes) {
		run->offset = direct->position;
		direct->tid = 0;
	} else if (!direct->iterator || !continues_iteration(direct, stack_top, run)) {
		return 0;
	}
	run->source = RUN_DIRECT;
	set_file(run, (void *)direct->inode);
	return direct->inode;
}

struct page_walk {
	struct run run;
	__u64 inode; /* of the run */
	__u64 bio;
	struct bio_vec *vector;
	__u32 done; /* bytes of the vector */
	__u32 left; /* bytes of the bio */
	__u32 writing;
	__u32 split; /* more than one run */
};

/*
 * The inode whose cache a folio is being read into or written from, or NULL. A mapped page that
 * serves as the buffer of a direct I/O has an inode too, but is neither locked nor in writeback.
 */
static __always_inline struct inode *cache_inode(struct folio *folio, bool writing)
{
	struct address_space *mapping = PEEK(folio, mapping);
	struct inode *inode = PEEK(mapping, host);

	if (!mapping || (__u64)mapping & MAPPING_TAGS || FOLIO_IS(folio, PG_swapbacked))
		return NULL;
	if (inode_format(inode) != S_IFREG)
		return inode;
	return (writing ? FOLIO_IS(folio, PG_writeback) : FOLIO_IS(folio, PG_locked)) ? inode
										      : NULL;
}

__noinline int start_run(struct run *run, __u64 address, __u64 folio)
{
	struct inode *inode = (void *)address;
	__u32 format = inode_format(inode);

	if (!run)
		return 0;
	*run = (struct run){ .source = RUN_UNKNOWN, .bytes = LOAD(shared.zero) };
	if (inode) {
		set_file(run, inode);
		run->source = format == S_IFREG   ? RUN_FILE
			      : format == S_IFBLK ? RUN_DEVICE
						  : RUN_METADATA;
	} else if (FOLIO_IS((void *)folio, PG_swapbacked) &&
		   FOLIO_IS((void *)folio, PG_swapcache)) {
		run->source = RUN_SWAP;
	} else if (PEEK((struct folio *)folio, mapping)) {
		run->source = RUN_USER;
	}
	return 0;
}

static __always_inline void name_run(struct run *run, __u64 inode)
{
	if (run->source == RUN_FILE || run->source == RUN_DIRECT)
		run->name_key = send_inode_name(inode);
}

__noinline int send_run(const struct run *run, __u64 bio)
{
	struct run_record *record;
	struct claim claim;

	if (!run)
		return 0;
	record = disk_claim(&claim, sizeof(*record), RECORD_RUN, RECORD_NO_TASK, 0);
	if (!record)
		return 0;
	record->bio = bio;
	record->run = *run;
	ring_seal(&claim);
	return 0;
}

static long walk_page(__u32 step, struct page_walk *walk)
{
	__u32 start = PEEK(walk->vector, bv_offset) + walk->done;
	__u32 in_vector = PEEK(walk->vector, bv_len) - walk->done;
	struct page *page = page_after(PEEK(walk->vector, bv_page), start >> PAGE_BITS);
	struct folio *folio = folio_of(page);
	__u64 inode = (__u64)cache_inode(folio, walk->writing);
	__u64 index = PEEK(folio, index) + ((__u64)page - (__u64)folio) / bpf_core_type_size(*page);
	__u64 offset = (index << PAGE_BITS) + start % PAGE_BYTES;
	__u32 bytes = PAGE_BYTES - start % PAGE_BYTES;

	if (step &&
	    (inode != walk->inode || (inode && offset != walk->run.offset + walk->run.bytes))) {
		name_run(&walk->run, walk->inode);
		send_run(&walk->run, walk->bio);
		walk->split = true;
		step = 0;
	}
	if (!step) {
		start_run(&walk->run, inode, (__u64)folio);
		walk->run.offset = offset;
		walk->inode = inode;
	}
	if (bytes > in_vector)
		bytes = in_vector;
	/* A bio that does not begin in a cache has no part in one. */
	if (bytes > walk->left || !bytes || (!inode && !walk->split))
		bytes = walk->left;
	walk->run.bytes += bytes;
	walk->left -= bytes;
	walk->done += bytes;
	if (bytes == in_vector) {
		walk->vector = (void *)walk->vector + bpf_core_type_size(struct bio_vec);
		walk->done = LOAD(shared.zero);
	}
	return !walk->left;
}

static __always_inline __u32 bytes_done(struct bio *bio)
{
	if (bpf_core_field_exists(bio->bi_iter.bi_offset))
		return PEEK(bio, bi_iter.bi_offset);
	return PEEK((struct bvec_iter___old *)&bio->bi_iter, bi_bvec_done);
}

/* jbd2 writes its copy of a block through a buffer head that is on no page's list. */
static __always_inline bool is_journal_copy(struct bio *bio)
{
	struct buffer_head *buffer = PEEK(bio, bi_private);

	return buffer && PEEK(buffer, b_bdev) == PEEK(bio, bi_bdev) && !PEEK(buffer, b_this_page) &&
	       folio_of(PEEK(buffer, b_page)) == folio_of(PEEK(PEEK(bio, bi_io_vec), bv_page));
}

__noinline int find_device_file(__u64 bio, struct run *run)
{
	struct block_device *device = PEEK((struct bio *)bio, bi_bdev);

	if (!run)
		return 0;
	if (bpf_core_field_exists(device->bd_mapping))
		run->file_id = inode_id(PEEK(PEEK(device, bd_mapping), host));
	else
		run->file_id = inode_id(PEEK((struct block_device___old *)device, bd_inode));
	return 0;
}

/* Sends all runs but the last, which it leaves in the walk. */
static __always_inline void find_runs(struct page_walk *walk, const struct disk_record *event)
{
	struct bio *bio = (void *)event->object;

	walk->run.bytes = walk->left = event->header.detail;
	if (!walk->left || event->flags & DISK_PAGELESS)
		return;
	walk->writing = event->op == DISK_WRITE;
	if (walk->writing && is_journal_copy(bio)) {
		walk->run.source = RUN_JOURNAL;
		return;
	}
	walk->bio = event->object;
	walk->vector = (void *)PEEK(bio, bi_io_vec) +
		       (__u64)PEEK(bio, bi_iter.bi_idx) * bpf_core_type_size(struct bio_vec);
	walk->done = bytes_done(bio);
	bpf_loop(BIO_PAGES_MAX, walk_page, walk, 0);
}

static __noinline int send_queue(__u64 *ctx, const struct disk_record *event, const struct run *run)
{
	struct queue_record *record;
	struct claim claim;

	record = disk_claim(&claim, sizeof(*record), RECORD_QUEUE,
			    is_ktrail(bpf_get_current_task_btf()) ? RECORD_NO_TASK : 0,
			    event->header.detail);
	if (!record)
		return 0;
	copy_body(&record->disk, event);
	record->last_run = *run;
	ring_commit(ctx, &claim);
	return 0;
}

PROGRAM(block_queue, block_bio_queue, FOLLOWS_IO, .order = ATTACH_LAST)
{
	struct disk_record event = {};
	struct page_walk walk = {};

	if (!describe_bio(raw_argument(ctx, 0), &event))
		return 0;
	if (settings.owners) {
		find_runs(&walk, &event);
		if (!walk.inode && !walk.split && walk.run.source <= RUN_USER &&
		    !(event.flags & (DISK_META | DISK_PAGELESS)))
			walk.inode = find_direct(address_of(ctx), &walk.run);
		if (!walk.inode)
			find_device_file(event.object, &walk.run);
		name_run(&walk.run, walk.inode);
	}
	return send_queue(ctx, &event, &walk.run);
}

/* block.queue, with what the bio's pages say about where its bytes come from. */
#include "capture/bpf/programs/cgroup.h"
#include "capture/bpf/programs/origin.h"
#include "capture/bpf/programs/path.h"

#define IOMAP_DIRECT (1 << 4)
#define DIRECT_SLOTS 4096
#define UNPACKED_BYTES_MAX (1 << 20)
#define BIO_PAGES_MAX (1 << 20)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct iomap {
	__u64 length;
};

struct iomap_iter {
	struct inode *inode;
	__s64 pos;
	__u64 len;
	unsigned int flags;
	struct iomap iomap;
};

struct iov_iter {
	__u64 count;
};

struct buffer_head {
	struct buffer_head *b_this_page;
	struct page *b_page;
	struct block_device *b_bdev;
};

struct cgroup___rooted {
	void *root;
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
	struct kiocb *call = (void *)raw_argument(ctx, 0);
	__u32 tid = bpf_get_current_task_btf()->pid;
	struct direct_io *direct = direct_slot(tid);

	if (!direct)
		return 0;
	*direct = (struct direct_io){
		.inode = (__u64)PEEK(PEEK(call, ki_filp), f_inode),
		.position = PEEK(call, ki_pos),
		.queued = ARGUMENT(struct iov_iter *, 1)->count,
		.tid = tid,
	};
	if (current_may_be_throttled() && is_of_interest(bpf_get_current_task_btf()))
		note_direct_origin(direct->inode, direct->position, direct->queued, (__u64)call);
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
	/* The first step has no mapping yet, and has the position and the length of the whole. */
	if (!iterator->iomap.length && current_may_be_throttled() &&
	    is_of_interest(bpf_get_current_task_btf()))
		note_direct_origin(direct->inode, iterator->pos, iterator->len,
				   bpf_get_current_task());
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
	__u32 back; /* bytes that the walk begins before that */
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

__noinline int start_run(struct run *run, __u64 address, __u64 page)
{
	struct folio *folio = folio_of((void *)page);
	struct inode *inode = (void *)address;
	__u32 format = inode_format(inode);

	if (!run)
		return 0;
	*run = (struct run){ .source = RUN_UNKNOWN };
	if (inode) {
		set_file(run, inode);
		run->source = format == S_IFREG   ? RUN_FILE
			      : format == S_IFBLK ? RUN_DEVICE
						  : RUN_METADATA;
	} else if (FOLIO_IS(folio, PG_swapbacked) && FOLIO_IS(folio, PG_swapcache)) {
		run->source = RUN_SWAP;
	} else if (PEEK(folio, mapping)) {
		run->source = RUN_USER;
	}
	return 0;
}

static __always_inline void name_run(struct run *run, __u64 inode)
{
	if (run->source == RUN_FILE || run->source == RUN_DIRECT || run->source == RUN_PACKED)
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

/* fscrypt writes an encrypted copy of a page, which leads back to it. */
static __always_inline struct page *plain_page(struct page *page)
{
	struct folio *copy = (void *)page, *plain = PEEK(copy, private);

	if (PEEK(copy, mapping) || !FOLIO_IS(copy, PG_private) || folio_of(page) != copy)
		return page;
	return cache_inode(folio_of((void *)plain), true) ? (void *)plain : page;
}

/* Gives the inode whose cache a page is in, or 0, and the page's place in that file. */
__noinline __u64 locate_page(__u64 address, int writing, __u64 *offset)
{
	struct page *page = writing ? plain_page((void *)address) : (void *)address;
	struct folio *folio = folio_of(page);

	if (offset)
		*offset = (PEEK(folio, index) +
			   ((__u64)page - (__u64)folio) / bpf_core_type_size(*page))
			  << PAGE_BITS;
	return (__u64)cache_inode(folio, writing);
}

/*
 * Moves on by the bytes of one page, or by all that are left. This is a global function so that the
 * verifier forgets the counts, which it would otherwise follow down from one step to the next.
 */
__noinline int advance_walk(struct page_walk *walk, __u32 bytes)
{
	__u32 in_vector;

	if (!walk)
		return 0;
	in_vector = PEEK(walk->vector, bv_len) - walk->done;
	if (bytes > in_vector)
		bytes = in_vector;
	/* A bio that does not begin in a cache has no part in one. */
	if (bytes > walk->left || !bytes || (!walk->inode && !walk->split))
		bytes = walk->left;
	walk->run.bytes += bytes;
	walk->left -= bytes;
	walk->done += bytes;
	if (bytes == in_vector) {
		walk->vector = (void *)walk->vector + bpf_core_type_size(struct bio_vec);
		walk->done = 0;
	}
	return 0;
}

static long walk_page(__u32 step, struct page_walk *walk)
{
	__u32 start = PEEK(walk->vector, bv_offset) + walk->done;
	struct page *page = page_after(PEEK(walk->vector, bv_page), start >> PAGE_BITS);
	__u64 offset = 0, inode = locate_page((__u64)page, walk->writing, &offset);

	offset += start % PAGE_BYTES;
	if (step &&
	    (inode != walk->inode || (inode && offset != walk->run.offset + walk->run.bytes))) {
		name_run(&walk->run, walk->inode);
		send_run(&walk->run, walk->bio);
		walk->split = true;
		step = 0;
	}
	if (!step) {
		start_run(&walk->run, inode, (__u64)page);
		walk->run.offset = offset;
		walk->inode = inode;
	}
	advance_walk(walk, PAGE_BYTES - start % PAGE_BYTES);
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

/* md holds a member in the name of its rdev, which is also the private data of its own writes. */
static __always_inline bool is_layers_own(struct bio *bio)
{
	void *holder = PEEK(PEEK(bio, bi_bdev), bd_holder);

	return holder && holder == PEEK(bio, bi_private);
}

/* What may be the struct compressed_bio of a bio, with the inode that it is for. */
static __always_inline void *compressed_bio_of(struct bio *bio, struct inode **inode)
{
	const __u32 compressed_pad = settings.btrfs.compressed_bbio + settings.btrfs.bio;
	__u32 front_pad = PEEK(PEEK(bio, bi_pool), front_pad);
	void *outer = (void *)bio - settings.btrfs.bio;
	void *private = (void *)peek(outer + settings.btrfs.private, 8);

	if (!settings.btrfs.compressed_bbio) {
		*inode = (void *)peek(private + settings.btrfs.compressed_inode, 8);
		return front_pad == settings.btrfs.bio ? private : NULL;
	}
	/* A piece that was split off leads to the whole. */
	if (front_pad == settings.btrfs.bio) {
		outer = private;
		front_pad =
			PEEK(PEEK((struct bio *)(outer + settings.btrfs.bio), bi_pool), front_pad);
	}
	*inode = (void *)peek(outer + settings.btrfs.inode, 8) + settings.btrfs.vfs_inode;
	return front_pad == compressed_pad ? outer - settings.btrfs.compressed_bbio : NULL;
}

/* Gives the inode of the data that Btrfs has compressed into this bio, or 0. */
__noinline __u64 find_packed(__u64 bio, struct run *run)
{
	struct inode *inode = NULL;
	void *compressed;

	if (!run || !settings.btrfs.bio)
		return 0;
	compressed = compressed_bio_of((void *)bio, &inode);
	if (!compressed || inode_format(inode) != S_IFREG ||
	    PEEK(PEEK(inode, i_sb), s_magic) != BTRFS_MAGIC)
		return 0;
	run->unpacked_bytes = peek(compressed + settings.btrfs.compressed_length, 4);
	if (!run->unpacked_bytes || run->unpacked_bytes > UNPACKED_BYTES_MAX)
		return 0;
	run->offset = peek(compressed + settings.btrfs.compressed_start, 8);
	run->source = RUN_PACKED;
	set_file(run, inode);
	return (__u64)inode;
}

/* The same for direct I/O that io.max has held, whose origin it fills in. */
__noinline __u64 find_held_direct(__u64 bio, struct origin *origin, struct run *run)
{
	struct kiocb *call = (void *)find_direct_origin(bio, origin, run);
	struct inode *inode = PEEK(PEEK(call, ki_filp), f_inode);

	if (!call || !run)
		return 0;
	run->source = RUN_DIRECT;
	set_file(run, inode);
	return (__u64)inode;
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

/* Global for the same reason as advance_walk. */
__noinline int retreat_walk(struct page_walk *walk)
{
	if (!walk)
		return 0;
	if (walk->back <= walk->done) {
		walk->done -= walk->back;
		walk->back = 0;
		return 0;
	}
	walk->back -= walk->done;
	walk->vector = (void *)walk->vector - bpf_core_type_size(struct bio_vec);
	walk->done = PEEK(walk->vector, bv_len);
	return 0;
}

static long step_back(__u32 step, struct page_walk *walk)
{
	retreat_walk(walk);
	return !walk->back;
}

/*
 * Newer kernels encrypt a whole bio into a copy, whose private data is the plain one. Gives how far
 * that one has moved on from where the copy begins, in bytes; or 0 if this is no such copy.
 */
__noinline __u32 behind_plain_bio(__u64 address)
{
	struct bio *copy = (void *)address, *plain = PEEK(copy, bi_private);
	struct block_device *device = PEEK(copy, bi_bdev);
	__u64 sectors = PEEK(plain, bi_iter.bi_sector) + PEEK(device, bd_start_sect) -
			PEEK(copy, bi_iter.bi_sector);

	if (!bpf_core_field_exists(plain->bi_crypt_context) || PEEK(plain, bi_bdev) != device ||
	    !PEEK(plain, bi_crypt_context) || sectors > BIO_PAGES_MAX)
		return 0;
	return sectors << SECTOR_BITS;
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
	if (event->flags & DISK_META && is_layers_own(bio)) {
		walk->run.source = RUN_LAYER;
		return;
	}
	walk->bio = event->object;
	walk->back = walk->writing ? behind_plain_bio(event->object) : 0;
	if (walk->back)
		bio = PEEK(bio, bi_private);
	walk->vector = (void *)PEEK(bio, bi_io_vec) +
		       (__u64)PEEK(bio, bi_iter.bi_idx) * bpf_core_type_size(struct bio_vec);
	walk->done = bytes_done(bio);
	bpf_loop(BIO_PAGES_MAX, step_back, walk, 0);
	bpf_loop(BIO_PAGES_MAX, walk_page, walk, 0);
}

/* For a bio whose pages are in no cache. Gives the inode that it is for, or 0. */
static __always_inline __u64 find_uncached(__u64 *ctx, const struct disk_record *event,
					   struct origin *origin, struct run *run)
{
	__u64 inode = run->source == RUN_UNKNOWN ? find_packed(event->object, run) : 0;

	if (inode)
		return inode;
	if (event->flags & DISK_THROTTLED)
		return find_held_direct(event->object, origin, run);
	return event->flags & DISK_PAGELESS ? 0 : find_direct(address_of(ctx), run);
}

/* Under cgroup v1 a bio's group is of another hierarchy, whose ids mean nothing here. */
static __always_inline bool is_charged_to_scope(struct bio *bio)
{
	struct cgroup___rooted *group, *own = (void *)cgroup_of(bpf_get_current_task());

	if (!settings.chosen_cgroups || !bpf_core_field_exists(bio->bi_blkg))
		return false;
	group = (void *)PEEK((struct cgroup_subsys_state *)PEEK(PEEK(bio, bi_blkg), blkcg), cgroup);
	return PEEK(group, root) == PEEK(own, root) && cgroup_is_chosen((__u64)group);
}

/* A task that was found through its bio, and not noted beforehand, may be new to the recorder. */
static __always_inline void introduce_origin(const struct origin *origin)
{
	__u8 *state = thread_state(origin->tid);

	if (origin->tid && !origin->time_ns && state && !(*state & THREAD_KNOWN))
		introduce_task(origin->address);
}

static __noinline int send_queue(__u64 *ctx, const struct disk_record *event, const struct run *run,
				 const struct origin *origin)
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
	record->origin = *origin;
	ring_commit(ctx, &claim);
	return 0;
}

PROGRAM(block_queue, block_bio_queue, FOLLOWS_IO, .order = ATTACH_LAST)
{
	struct disk_record event = {};
	struct page_walk walk = {};
	struct origin origin = {};

	if (!describe_bio(raw_argument(ctx, 0), &event))
		return 0;
	if (is_throttle_worker(event.object))
		event.flags |= DISK_THROTTLED;
	if (is_charged_to_scope((void *)event.object))
		event.flags |= DISK_CHARGED;
	if (settings.owners) {
		find_runs(&walk, &event);
		if (!walk.inode && !walk.split && walk.run.source <= RUN_USER &&
		    !(event.flags & DISK_META))
			walk.inode = find_uncached(ctx, &event, &origin, &walk.run);
		else if (event.op == DISK_READ && bpf_get_current_task_btf()->flags & PF_KTHREAD)
			find_folio_origin(event.object, &origin);
		if (!walk.inode)
			find_device_file(event.object, &walk.run);
		name_run(&walk.run, walk.inode);
		introduce_origin(&origin);
	}
	return send_queue(ctx, &event, &walk.run, &origin);
}

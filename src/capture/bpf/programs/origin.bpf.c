/*
 * io.max holds a bio before block_bio_queue, and a worker queues it later. No tracepoint sees it
 * go in, so the task that asked for it has to be found from what the bio carries:
 *
 *   a read into the cache    its folio, whose adder was noted
 *   direct I/O to a file     the iomap_dio, which names its task, file and position
 *   direct I/O to a device   the task that waits for it, or the libaio or io_uring request
 *
 * A bio does not say what its private data is. So each guess is read as if it were right, and is
 * believed only if it leads to a live task of the very group that the bio is charged to.
 */
#include "capture/bpf/programs/origin.h"

#define PF_WQ_WORKER 0x20
#define FOLIO_ORIGIN_SLOTS 32768
#define DIRECT_ORIGIN_SLOTS 8192

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct work_struct {
	void *func;
};

struct throtl_data {
	struct work_struct dispatch_work;
};

struct kthread {
	void *data;
};

struct worker {
	struct work_struct *current_work;
};

struct iomap_dio {
	struct kiocb *iocb;
	struct {
		struct task_struct *waiter;
	} submit;
};

struct swait_queue {
	struct task_struct *task;
	struct list_head task_list;
};

struct swait_queue_head {
	struct list_head task_list;
};

struct completion {
	struct swait_queue_head wait;
};

struct aio_kiocb {
	struct kioctx *ki_ctx;
};

struct kioctx {
	struct file *aio_ring_file;
};

struct rb_node___ring {
	struct rb_node___ring *rb_left, *rb_right;
};

struct address_space___ring {
	struct {
		struct {
			struct rb_node___ring *rb_node;
		} rb_root;
	} i_mmap;
};

struct vm_area_struct___ring {
	struct mm_struct *vm_mm;
	struct {
		struct rb_node___ring rb;
	} shared;
};

struct io_uring_task {
	struct task_struct *task;
};

struct io_kiocb {
	struct io_uring_task *tctx;
};

struct io_kiocb___old {
	struct task_struct *task;
};

#pragma clang attribute pop

struct noted_origin {
	__u64 key;
	union {
		__u64 folio;
		__u64 length; /* of a direct I/O */
	};
	struct origin origin;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct noted_origin);
	__uint(max_entries, FOLIO_ORIGIN_SLOTS + DIRECT_ORIGIN_SLOTS);
} origins SEC(".maps");

static __always_inline struct noted_origin *folio_slot(__u64 folio)
{
	__u32 index = folio / bpf_core_type_size(struct page) % FOLIO_ORIGIN_SLOTS;

	return bpf_map_lookup_elem(&origins, &index);
}

static __always_inline struct noted_origin *direct_origin_slot(__u64 key)
{
	__u32 index = FOLIO_ORIGIN_SLOTS + (key >> 32) % DIRECT_ORIGIN_SLOTS;

	return bpf_map_lookup_elem(&origins, &index);
}

static __always_inline __u64 folio_key(struct folio *folio)
{
	return mix(mix((__u64)folio, (__u64)PEEK(folio, mapping)), PEEK(folio, index));
}

static __always_inline __u64 direct_key(__u64 inode, __u64 position, __u64 token)
{
	return mix(mix(mix(0, inode), position), token);
}

static __always_inline void note_origin(struct noted_origin *slot, __u64 key, __u64 object)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!current_is_known(task->pid))
		return;
	slot->key = key;
	slot->folio = object;
	slot->origin.time_ns = bpf_ktime_get_ns();
	slot->origin.address = bpf_get_current_task();
	slot->origin.tid = task->pid;
	slot->origin.in_scope = in_scope(task);
}

/* A folio stays locked until it has been read, and for that long it keeps its slot. */
__noinline int note_folio_origin(__u64 folio)
{
	struct noted_origin *slot = folio_slot(folio);

	if (!slot)
		return 0;
	if (slot->folio && slot->folio != folio && FOLIO_IS((void *)slot->folio, PG_locked) &&
	    folio_key((void *)slot->folio) == slot->key)
		return 0;
	note_origin(slot, folio_key((void *)folio), folio);
	return 0;
}

__noinline int note_direct_origin(__u64 inode, __u64 position, __u64 length, __u64 token)
{
	__u64 key = direct_key(inode, position, token);
	struct noted_origin *slot = direct_origin_slot(key);

	if (slot)
		note_origin(slot, key, length);
	return 0;
}

__noinline int is_throttle_worker(__u64 bio)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct request_queue *queue = PEEK(PEEK(PEEK((struct bio *)bio, bi_bdev), bd_disk), queue);
	struct worker *worker;

	if (!bpf_core_field_exists(queue->td) || !(PEEK(task, flags) & PF_WQ_WORKER))
		return false;
	worker = PEEK((struct kthread *)PEEK(task, worker_private), data);
	if (PEEK(worker, current_work) == &PEEK(queue, td)->dispatch_work)
		return true;
	return false;
}

__noinline int find_folio_origin(__u64 bio, struct origin *origin)
{
	struct folio *folio = folio_of(PEEK(PEEK((struct bio *)bio, bi_io_vec), bv_page));
	struct noted_origin *slot = folio_slot((__u64)folio);

	if (origin && slot && slot->key == folio_key(folio))
		*origin = slot->origin;
	return 0;
}

/* Takes what may be a task as the bio's origin, if it is one and the bio's group is its own. */
__noinline int try_task(__u64 address, __u64 bio, struct origin *origin)
{
	struct task_struct *task = (void *)address;
	struct pid *pid = PEEK(task, thread_pid);
	struct upid *number = (void *)pid + bpf_core_field_offset(pid->numbers);
	__u32 tid = PEEK(task, pid);

	if (!origin || !tid || PEEK(number, nr) != tid ||
	    !bpf_core_field_exists(struct bio, bi_blkg))
		return false;
	if ((void *)io_group_of(task) != PEEK(PEEK((struct bio *)bio, bi_blkg), blkcg))
		return false;
	origin->address = address;
	origin->tid = tid;
	return true;
}

/* A request of libaio leads only to its ring, and so to the one process that has that mapped. */
static __always_inline struct task_struct *process_of(struct aio_kiocb *request)
{
	struct address_space___ring *ring;
	struct vm_area_struct___ring *area = NULL;
	struct rb_node___ring *node;

	if (!bpf_core_field_exists(request->ki_ctx) || !bpf_core_field_exists(area->shared.rb) ||
	    !bpf_core_field_exists(struct mm_struct, owner))
		return NULL;
	ring = (void *)PEEK(PEEK(PEEK(request, ki_ctx), aio_ring_file), f_mapping);
	node = PEEK(ring, i_mmap.rb_root.rb_node);
	if (PEEK(node, rb_left) || PEEK(node, rb_right))
		return NULL;
	area = (void *)node - bpf_core_field_offset(area->shared.rb);
	return PEEK(PEEK(area, vm_mm), owner);
}

/* Both kinds of request start with their kiocb. */
__noinline int try_request(__u64 call, __u64 bio, struct origin *origin)
{
	struct io_kiocb___old *old_request = (void *)call;
	struct io_kiocb *request = (void *)call;
	struct task_struct *task = NULL;

	if (bpf_core_field_exists(request->tctx))
		task = PEEK(PEEK(request, tctx), task);
	else if (bpf_core_field_exists(old_request->task))
		task = PEEK(old_request, task);
	if (try_task((__u64)task, bio, origin))
		return true;
	return try_task((__u64)process_of((void *)call), bio, origin);
}

/* The format of the file that a kiocb is for, or 0 if it is no kiocb. */
__noinline __u32 format_of_call(__u64 call)
{
	struct file *file = PEEK((struct kiocb *)call, ki_filp);
	struct inode *inode = PEEK(file, f_inode);

	if (PEEK(PEEK(file, f_path.dentry), d_inode) != inode)
		return 0;
	return inode_format(inode);
}

/* With several bios, nothing tells where in the file each one lies. */
__noinline int recall_direct(__u64 address, __u64 token, struct origin *origin, struct run *run)
{
	struct kiocb *call = (void *)address;
	__u64 position = PEEK(call, ki_pos);
	__u64 key = direct_key((__u64)PEEK(PEEK(call, ki_filp), f_inode), position, token);
	struct noted_origin *slot = direct_origin_slot(key);

	if (!origin || !run || !slot)
		return false;
	run->offset = NO_OFFSET;
	if (slot->key != key)
		return false;
	*origin = slot->origin;
	if (slot->length == run->bytes)
		run->offset = position;
	return true;
}

/* Btrfs keeps the iomap_dio in what surrounds the bio. */
static __always_inline struct iomap_dio *iomap_dio_of(struct bio *bio, __u32 front_pad)
{
	struct iomap_dio *direct = PEEK(bio, bi_private);

	if (settings.btrfs.bio && front_pad >= settings.btrfs.bio &&
	    format_of_call((__u64)PEEK(direct, iocb)) != S_IFREG)
		return (void *)peek((void *)bio - settings.btrfs.bio + settings.btrfs.private, 8);
	return direct;
}

static __always_inline __u64 waiter_of(struct completion *completion)
{
	void *link = PEEK(completion, wait.task_list.next);
	struct swait_queue *waiter = link - bpf_core_field_offset(struct swait_queue, task_list);

	return (__u64)PEEK(waiter, task);
}

/* A lone bio may be the tail of a struct that starts with its kiocb, and have no private data. */
__noinline __u64 find_direct_origin(__u64 address, struct origin *origin, struct run *run)
{
	struct bio *bio = (void *)address;
	__u32 front_pad = PEEK(PEEK(bio, bi_pool), front_pad);
	struct iomap_dio *direct = iomap_dio_of(bio, front_pad);
	__u64 call = (__u64)PEEK(direct, iocb), waiter = (__u64)PEEK(direct, submit.waiter);
	__u64 in_front = front_pad ? peek((void *)bio - front_pad, 8) : 0;
	void *private = PEEK(bio, bi_private);

	if (format_of_call(call) == S_IFREG) {
		if (!recall_direct(call, waiter, origin, run) &&
		    !recall_direct(call, call, origin, run))
			try_task(waiter, address, origin);
		return call;
	}
	if (format_of_call(in_front) == S_IFREG) {
		if (!recall_direct(in_front, in_front, origin, run))
			try_request(in_front, address, origin);
		return in_front;
	}
	call = private ? peek(private, 8) : in_front;
	if (format_of_call(call) == S_IFBLK)
		try_request(call, address, origin);
	else if (!try_task(call, address, origin))
		try_task(waiter_of(private), address, origin);
	return 0;
}

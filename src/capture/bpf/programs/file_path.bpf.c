/*
 * The path of a file whose pages a task touches without a call that names it: through a mapping,
 * exec, io_uring or splice, or while overlayfs copies it up. Only the inode is at hand then.
 */
#include "capture/bpf/programs/file.h"
#include "capture/bpf/programs/inode.h"

#define NAMED_SLOTS 4096
#define NAMED_SHIFT 9 /* of jiffies: a file in use is named again after so long */
#define MOUNT_STEPS_MAX 8192
#define INTERNAL_NAMESPACE ((void *)-22L) /* that of the layers of an overlay */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct nameidata {
	struct path path;
};

struct nsproxy {
	struct mnt_namespace *mnt_ns;
};

struct super_block___old {
	struct list_head s_mounts;
};

struct mount___old {
	struct list_head mnt_instance;
};

#pragma clang attribute pop

/* The files that were named lately. The recorder forgets those that it does not hear of. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, __u64);
	__uint(max_entries, NAMED_SLOTS);
} named_files SEC(".maps");

static __always_inline struct mount *listed_mount(struct super_block *super, struct list_head *link)
{
	struct super_block___old *old = (void *)super;
	void *next = PEEK(link, next);

	if (!next || next == &old->s_mounts)
		return NULL;
	return next - bpf_core_field_offset(struct mount___old, mnt_instance);
}

/* The mount of a file system that comes after `mount`, or its first. NULL at the end. */
static __always_inline struct mount *next_mount(struct super_block *super, struct mount *mount)
{
	if (bpf_core_field_exists(mount->mnt_next_for_sb))
		return mount ? PEEK(mount, mnt_next_for_sb) : PEEK(super, s_mounts);
	if (mount)
		return listed_mount(super, &((struct mount___old *)mount)->mnt_instance);
	return listed_mount(super, &((struct super_block___old *)super)->s_mounts);
}

struct mount_search {
	struct dentry *leaf;
	struct dentry *ancestor; /* to compare with the root of `mount`; NULL to go to the next */
	struct mount *mount;
	struct mount *found;
	void *best_namespace, *next_namespace;
};

static long mount_step(__u32 step, struct mount_search *search)
{
	struct dentry *ancestor = search->ancestor;
	void *namespace;

	if (!ancestor) {
		search->mount = next_mount(PEEK(search->leaf, d_sb), search->mount);
		namespace = PEEK(search->mount, mnt_ns);
		if (namespace == search->best_namespace || namespace == search->next_namespace)
			search->ancestor = search->leaf;
		return !search->mount;
	}
	if (ancestor != PEEK(search->mount, mnt.mnt_root)) {
		search->ancestor = PEEK(ancestor, d_parent);
		if (search->ancestor == ancestor)
			search->ancestor = NULL;
		return 0;
	}
	search->found = search->mount;
	search->ancestor = NULL;
	search->next_namespace = search->best_namespace;
	return PEEK(search->mount, mnt_ns) == search->best_namespace;
}

/*
 * A mount through which the running thread sees a dentry, or 0. To a thread whose root is an
 * overlay, the files of its layers have the paths that they have within those layers.
 */
__noinline __u64 find_mount(__u64 dentry)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	__u64 nothing = LOAD(shared.zero);
	struct mount_search search = {
		.leaf = (void *)dentry,
		.ancestor = (void *)nothing,
		.mount = (void *)nothing,
		.found = (void *)nothing,
		.best_namespace = PEEK(PEEK(task, nsproxy), mnt_ns),
	};

	search.next_namespace = search.best_namespace;
	if (is_overlay(PEEK(PEEK(PEEK(task, fs), root.dentry), d_sb)))
		search.best_namespace = INTERNAL_NAMESPACE;
	bpf_loop(MOUNT_STEPS_MAX, mount_step, &search, 0);
	return search.found ? (__u64)&search.found->mnt : 0;
}

__noinline int send_file_path(__u64 file_id, __u64 mount, __u64 dentry, __u32 source)
{
	__u64 key = send_path_at(mount, dentry);
	struct file_path_record *record;
	struct claim claim;

	if (key == PATH_NOT_SENT)
		return false;
	record = ring_claim(&claim, sizeof(*record), RECORD_FILE_PATH, 0, RECORD_NO_TASK, source);
	if (!record)
		return false;
	record->file_id = file_id;
	record->inode = PEEK(PEEK((struct dentry *)dentry, d_inode), i_ino);
	record->path_key = key;
	ring_seal(&claim);
	return true;
}

/* The file that the running thread reads or writes with a system call, or NULL. */
static __always_inline struct file *file_in_call(struct task_struct *task, __u32 *shape)
{
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	bool compat = arch_call_is_compat(&task->thread_info);
	__u64 descriptor = 0;

	*shape = shape_of(arch_call_number(regs), compat ? RECORD_COMPAT : 0);
	if (!(*shape & (CALL_READS | CALL_WRITES)))
		return NULL;
	arch_call_args(regs, compat, &descriptor, 1);
	return file_of(descriptor);
}

/* While a thread opens a file of an overlay, all the data that it moves is that file's copy. */
static __always_inline struct path *path_being_copied(struct task_struct *task)
{
	struct nameidata *lookup = PEEK(task, nameidata);
	struct dentry *dentry = PEEK(lookup, path.dentry);

	if (!lookup || !is_overlay(PEEK(dentry, d_sb)) ||
	    inode_format(PEEK(dentry, d_inode)) != S_IFREG)
		return NULL;
	return &lookup->path;
}

/* Gives false if the ring is full. */
__noinline int name_file(__u64 inode, __u64 file_id)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 shape, source = PATH_OF_DESCRIPTOR;
	struct file *file = file_in_call(task, &shape);
	struct path *path;
	__u64 dentry, mount;

	if (file && (__u64)data_inode(file) == inode) {
		if (shape & CALL_WRITES || in_scope(task))
			return true; /* the call's own record has the path */
		path = &file->f_path;
	} else {
		path = path_being_copied((void *)bpf_get_current_task());
		source = PATH_OF_COPY;
	}
	if (path)
		return send_file_path(file_id, (__u64)PEEK(path, mnt), (__u64)PEEK(path, dentry),
				      source);
	dentry = (__u64)first_dentry((void *)inode);
	mount = dentry ? find_mount(dentry) : 0;
	return !mount || send_file_path(file_id, mount, dentry, PATH_OF_INODE);
}

__noinline int name_file_once(__u64 inode, __u64 file_id)
{
	__u32 index = (file_id >> 32) % NAMED_SLOTS;
	__u64 *slot = bpf_map_lookup_elem(&named_files, &index);
	__u64 stamp = file_id + (bpf_jiffies64() >> NAMED_SHIFT);

	if (slot && *slot != stamp && name_file(inode, file_id))
		*slot = stamp;
	return 0;
}

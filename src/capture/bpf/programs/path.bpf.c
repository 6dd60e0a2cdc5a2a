/* Walking from a dentry to the root, across mounts. */
#include "capture/bpf/programs/path.h"
#include "capture/bpf/programs/inode.h"

#define STEPS_MAX (PATH_BYTES / 2)
#define NAME_BYTES 256

/* Strings are copied here only to learn their length. Nothing reads it, so it needs no lock. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, PATH_BYTES);
	__uint(max_entries, 1);
} name_sink SEC(".maps");

struct walk {
	struct dentry *dentry;
	struct vfsmount *mount;
	struct dentry *root_dentry;
	struct vfsmount *root_mount;
	char *names; /* NULL while measuring */
	__u64 key;
	__u32 bytes;
	__u32 limit;
	__u32 flags;
};

/* Gives the dentry whose name comes next. NULL ends the walk, unless PATH_CUT is still set. */
static __always_inline struct dentry *walk_up(struct walk *walk)
{
	struct dentry *dentry = walk->dentry;
	struct vfsmount *vfsmount = walk->mount;
	struct mount *mount = (void *)vfsmount - bpf_core_field_offset(struct mount, mnt);
	struct mount *parent;

	if (dentry == walk->root_dentry && vfsmount == walk->root_mount) {
		walk->flags &= ~PATH_CUT;
		return NULL;
	}
	if (dentry != PEEK(vfsmount, mnt_root)) {
		walk->dentry = PEEK(dentry, d_parent);
		if (walk->dentry != dentry)
			return dentry;
		/* It hangs nowhere: a memfd, or the top of a tree after a lookup by handle. */
		walk->dentry = NULL;
		return peek(PEEK(dentry, d_name.name), 1) == '/' ? NULL : dentry;
	}
	parent = PEEK(mount, mnt_parent);
	if (parent == mount)
		walk->flags &= ~PATH_CUT;
	walk->dentry = PEEK(mount, mnt_mountpoint);
	walk->mount = (void *)parent + bpf_core_field_offset(struct mount, mnt);
	return NULL;
}

static __always_inline long walk_ended(const struct walk *walk)
{
	return !(walk->flags & PATH_CUT) || !walk->dentry;
}

static long measure_step(__u32 step, struct walk *walk)
{
	struct dentry *dentry = walk_up(walk);
	__u64 hash_and_length;
	__u32 bytes;

	if (!dentry)
		return walk_ended(walk);
	hash_and_length = PEEK(dentry, d_name.hash_len);
	bytes = walk->bytes + (hash_and_length >> 32) + 1;
	if (bytes > PATH_BYTES)
		return 1;
	walk->bytes = bytes;
	walk->key = mix(walk->key + (__u64)dentry, hash_and_length);
	return 0;
}

/* A rename may have made the path longer since it was measured; then it is cut. */
static long copy_step(__u32 step, struct walk *walk)
{
	struct dentry *dentry = walk_up(walk);
	__u64 used = walk->bytes;
	__u64 size;

	if (!dentry)
		return walk_ended(walk);
	size = (PEEK(dentry, d_name.hash_len) >> 32) + 1;
	OPAQUE(size);
	OPAQUE(used);
	if (size > NAME_BYTES || used > PATH_BYTES || used + size > walk->limit)
		return 1;
	bpf_probe_read_kernel(walk->names + used, size, PEEK(dentry, d_name.name));
	walk->bytes = used + size;
	return 0;
}

static __always_inline void walk_start(struct walk *walk, __u64 mount, __u64 dentry)
{
	struct fs_struct *fs = PEEK((struct task_struct *)bpf_get_current_task(), fs);

	walk->dentry = (void *)dentry;
	walk->mount = (void *)mount;
	walk->root_dentry = PEEK(fs, root.dentry);
	walk->root_mount = PEEK(fs, root.mnt);
	walk->flags = PATH_CUT;
	/* A zero that the verifier cannot see through, or it would follow every count in turn. */
	walk->bytes = LOAD(shared.zero);
}

__noinline __u64 send_path_at(__u64 mount, __u64 dentry)
{
	struct path_record *record;
	struct walk walk = {};
	struct claim claim;
	__u64 key, *slot;

	walk_start(&walk, mount, dentry);
	/* An O_TMPFILE is named after its inode, and the hash of its name does not show that. */
	walk.key = PEEK(PEEK(walk.dentry, d_inode), i_ino);
	bpf_loop(STEPS_MAX, measure_step, &walk, 0);
	key = finish_key(mix(walk.key, walk.flags));
	slot = sent_slot(key);
	if (!slot || *slot == key)
		return key;
	record = claim_path(&claim, key, walk.bytes);
	if (!record)
		return PATH_NOT_SENT;
	walk.limit = walk.bytes;
	walk.names = record->names;
	walk_start(&walk, mount, dentry);
	bpf_loop(STEPS_MAX, copy_step, &walk, 0);
	record->header.detail = walk.bytes;
	record->flags = walk.flags;
	ring_seal(&claim);
	*slot = key;
	return key;
}

__noinline __u64 send_inode_name(__u64 inode)
{
	struct dentry *dentry = first_dentry((void *)inode);
	struct path_record *record;
	__u64 key, size, *slot;
	struct claim claim;

	if (!dentry)
		return 0;
	size = PEEK(dentry, d_name.hash_len);
	key = finish_key(mix(mix(inode, size), PEEK((struct inode *)inode, i_ino)));
	size = (size >> 32) + 1;
	slot = sent_slot(key);
	if (!slot || *slot == key)
		return key;
	record = claim_path(&claim, key, size);
	if (!record)
		return 0;
	record->flags = PATH_BARE;
	OPAQUE(size);
	if (size <= NAME_BYTES)
		bpf_probe_read_kernel(record->names, size, PEEK(dentry, d_name.name));
	ring_seal(&claim);
	*slot = key;
	return key;
}

static __always_inline struct path *base_of(int directory)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct file *file;

	if (directory == AT_FDCWD)
		return &PEEK(task, fs)->pwd;
	file = file_of(directory);
	return file ? &file->f_path : NULL;
}

__noinline __u64 measure_name(struct name_source *name, int directory)
{
	__u32 zero = 0;
	char *sink = bpf_map_lookup_elem(&name_sink, &zero);
	char first = '\0';
	long size;

	if (!name || !sink)
		return 0;
	if (name->in_kernel) {
		size = bpf_probe_read_kernel_str(sink, PATH_BYTES, (void *)name->text);
		bpf_probe_read_kernel(&first, 1, (void *)name->text);
	} else {
		size = bpf_probe_read_user_str(sink, PATH_BYTES, (void *)name->text);
		bpf_probe_read_user(&first, 1, (void *)name->text);
	}
	name->size = size > 0 ? size : 1;
	return first == '\0' || first == '/' ? 0 : (__u64)base_of(directory);
}

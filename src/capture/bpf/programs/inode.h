/* Telling inodes apart, and finding the one that holds a file's data. */
#pragma once

#include "capture/bpf/programs/disk.h"

#define S_IFMT 0170000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define FS_REQUIRES_DEV 1
#define OVERLAYFS_MAGIC 0x794c7630
#define BTRFS_MAGIC 0x9123683e
#define BTRFS_TREE_INODE 1

/* Where the alias list lay in older kernels. */
struct dentry___old {
	union {
		struct hlist_node d_alias;
	} d_u;
} __attribute__((preserve_access_index));

static __always_inline __u32 inode_format(struct inode *inode)
{
	return PEEK(inode, i_mode) & S_IFMT;
}

/* Whether its data may go to a disk that is followed. Btrfs does not say which are its own. */
static __always_inline bool inode_is_followed(struct inode *inode)
{
	struct super_block *super = PEEK(inode, i_sb);
	struct block_device *device;

	if (!(PEEK(PEEK(super, s_type), fs_flags) & FS_REQUIRES_DEV))
		return inode_format(inode) == S_IFBLK;
	if (!settings.chosen_disks)
		return true;
	device = PEEK(super, s_bdev);
	return !device || disk_is_followed(disk_number(PEEK(device, bd_disk)));
}

/* Something that tells the subvolumes of a Btrfs apart, for they repeat the numbers of inodes. */
static __always_inline __u64 subvolume_of(struct inode *inode)
{
	void *root;

	if (!settings.btrfs.bio)
		return (__u64)inode;
	root = (void *)peek((void *)inode - settings.btrfs.vfs_inode + settings.btrfs.root, 8);
	return peek(root + settings.btrfs.root_key, 8);
}

/* The same after the inode has left memory and come back, but not when its number is reused. */
static __always_inline __u64 inode_id(struct inode *inode)
{
	struct super_block *super = PEEK(inode, i_sb);
	__u64 uuid = peek(&super->s_uuid, 8), volume = PEEK(super, s_dev);

	/* Btrfs makes up a device number at each mount. Copies of other disks share their UUID. */
	if (PEEK(super, s_magic) == BTRFS_MAGIC)
		volume = mix(uuid ? 0 : volume << 32, subvolume_of(inode));
	return mix(mix(mix(mix(0, uuid), volume), PEEK(inode, i_generation)), PEEK(inode, i_ino)) |
	       1;
}

static __always_inline bool is_overlay(struct super_block *super)
{
	return PEEK(super, s_magic) == OVERLAYFS_MAGIC;
}

static __always_inline struct inode *mapped_inode(struct file *file)
{
	return PEEK(PEEK(file, f_mapping), host);
}

/*
 * An overlay's pages belong to a file beneath. Its private data is that file or, in newer
 * kernels, a struct that starts with it. Overlayfs is often a module, so BTF cannot say which.
 */
static __always_inline struct inode *data_inode(struct file *file)
{
	struct inode *inode = mapped_inode(file);
	struct file *lower;

	if (!is_overlay(PEEK(inode, i_sb)) || inode_format(inode) != S_IFREG)
		return inode;
	lower = PEEK(file, private_data);
	inode = mapped_inode(lower);
	if (inode && inode == PEEK(lower, f_inode))
		return inode;
	return mapped_inode((struct file *)peek(lower, sizeof(lower)));
}

/* One of the inode's names that is in memory, or NULL. */
static __always_inline struct dentry *first_dentry(struct inode *inode)
{
	void *alias = PEEK(inode, i_dentry.first);
	struct dentry *dentry = NULL;

	if (bpf_core_field_exists(dentry->d_alias))
		dentry = alias - bpf_core_field_offset(dentry->d_alias);
	else
		dentry = alias - bpf_core_field_offset(struct dentry___old, d_u.d_alias);
	return alias && PEEK(dentry, d_parent) != dentry ? dentry : NULL;
}

/* Btrfs caches its trees in an inode that looks like a file. It may free a dirty node unwritten. */
static __always_inline bool is_btrfs_tree(struct inode *inode)
{
	return PEEK(inode, i_ino) == BTRFS_TREE_INODE &&
	       PEEK(PEEK(inode, i_sb), s_magic) == BTRFS_MAGIC;
}

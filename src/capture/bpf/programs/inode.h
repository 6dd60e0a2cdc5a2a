/* Telling inodes apart, and which of them the scope has dirtied. */
#pragma once

#include "capture/bpf/programs/kernel.h"

#define S_IFMT 0170000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define FS_REQUIRES_DEV 1
#define DIRTIED_SLOTS 65536

/*
 * A mark for each file_id that the scope has dirtied, so that other writers of those files are
 * seen too. Marks are shared and never cleared; a false one only costs records.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, DIRTIED_SLOTS);
	__uint(max_entries, 1);
} dirtied SEC(".maps");

static __always_inline __u8 *dirtied_mark(__u64 file_id)
{
	__u32 zero = 0;
	__u8 *marks = bpf_map_lookup_elem(&dirtied, &zero);

	return marks ? marks + (file_id >> 32) % DIRTIED_SLOTS : NULL;
}

static __always_inline __u32 inode_format(struct inode *inode)
{
	return PEEK(inode, i_mode) & S_IFMT;
}

static __always_inline bool inode_is_on_disk(struct inode *inode)
{
	struct file_system_type *type = PEEK(PEEK(inode, i_sb), s_type);

	return PEEK(type, fs_flags) & FS_REQUIRES_DEV || inode_format(inode) == S_IFBLK;
}

/* Numbers alone will not do: they are reused, and the subvolumes of a Btrfs repeat them. */
static __always_inline __u64 inode_id(struct inode *inode)
{
	return mix(mix((__u64)inode, PEEK(inode, i_ino)), PEEK(inode, i_generation)) | 1;
}

/* Telling inodes apart, and which of them the scope has dirtied. */
#pragma once

#include "capture/bpf/programs/disk.h"

#define S_IFMT 0170000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define FS_REQUIRES_DEV 1
#define DIRTIED_SLOTS 65536

enum dirtied_mark {
	MARK_OF_SCOPE = 1,  /* so other writers of the file matter too; never cleared */
	MARK_HAS_PAGES = 2, /* the recorder may know of dirty pages; never cleared */
	MARK_FRESH = 4,     /* written since a truncation was last sent */
};

/* Marks by the hash of a file_id. Files share them, which only costs records. */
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

/* Notes a writer of a file, and says whether the recorder must hear of it. */
static __always_inline bool mark_writer(__u8 *mark, bool of_scope)
{
	__u8 marks = *mark | MARK_HAS_PAGES | MARK_FRESH | (of_scope ? MARK_OF_SCOPE : 0);

	if (settings.owners == OWNERS_OF_SCOPE && !(marks & MARK_OF_SCOPE))
		return false;
	if (*mark != marks) {
		*mark = marks;
		if (!shared.scope_writes)
			shared.scope_writes = true;
	}
	return true;
}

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

/* Numbers alone will not do: they are reused, and the subvolumes of a Btrfs repeat them. */
static __always_inline __u64 inode_id(struct inode *inode)
{
	return mix(mix((__u64)inode, PEEK(inode, i_ino)), PEEK(inode, i_generation)) | 1;
}

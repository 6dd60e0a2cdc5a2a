/*
 * Where Btrfs keeps what the programs read of it. It is often a module, and libbpf can fit an
 * access to a module's types only with CAP_SYS_ADMIN, so the recorder looks these up itself.
 */
#pragma once

#include <linux/types.h>

/* Offsets in bytes. All are 0 if the kernel has no Btrfs, or had not loaded it at the start. */
struct btrfs_layout {
	__u16 bio, private, inode; /* in struct btrfs_bio; older kernels have no `inode` there */
	/* In struct compressed_bio, which holds its btrfs_bio or, in older kernels, its inode. */
	__u16 compressed_bbio, compressed_inode, compressed_start, compressed_length;
	__u16 vfs_inode, root; /* in struct btrfs_inode */
	__u16 root_key;        /* in struct btrfs_root; starts with the subvolume's number */
};

#ifndef __bpf__
struct btf;

struct btrfs_layout btrfs_layout_find(struct btf *kernel);
#endif

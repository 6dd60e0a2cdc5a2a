/* Reads the offsets from the kernel's type information, or from the module's. */
#include "capture/bpf/btrfs_layout.h"

#include <bpf/btf.h>
#include <string.h>
#include <unistd.h>

#define MODULE_TYPES "/sys/kernel/btf/btrfs"

static const struct btf_type *find_struct(const struct btf *types, const char *name)
{
	int id = btf__find_by_name_kind(types, name, BTF_KIND_STRUCT);

	return id > 0 ? btf__type_by_id(types, (__u32)id) : NULL;
}

/* 0 if there is no such member. */
static __u16 offset_of(const struct btf *types, const struct btf_type *type, const char *name)
{
	for (__u32 i = 0; type && i < btf_vlen(type); i++)
		if (!strcmp(btf__name_by_offset(types, btf_members(type)[i].name_off), name))
			return (__u16)(btf_member_bit_offset(type, i) / 8);
	return 0;
}

static struct btrfs_layout layout_in(const struct btf *types)
{
	const struct btf_type *bio = find_struct(types, "btrfs_bio");

	if (!bio)
		return (struct btrfs_layout){ 0 };
	const struct btf_type *compressed = find_struct(types, "compressed_bio");
	const struct btf_type *inode = find_struct(types, "btrfs_inode");

	return (struct btrfs_layout){
		.bio = offset_of(types, bio, "bio"),
		.private = offset_of(types, bio, "private"),
		.inode = offset_of(types, bio, "inode"),
		.compressed_bbio = offset_of(types, compressed, "bbio"),
		.compressed_inode = offset_of(types, compressed, "inode"),
		.compressed_start = offset_of(types, compressed, "start"),
		.compressed_length = offset_of(types, compressed, "len"),
		.vfs_inode = offset_of(types, inode, "vfs_inode"),
		.root = offset_of(types, inode, "root"),
		.root_key = offset_of(types, find_struct(types, "btrfs_root"), "root_key"),
	};
}

struct btrfs_layout btrfs_layout_find(struct btf *kernel)
{
	if (access(MODULE_TYPES, F_OK) < 0)
		return layout_in(kernel);
	struct btf *module = btf__parse_split(MODULE_TYPES, kernel);
	struct btrfs_layout layout = layout_in(module ? module : kernel);

	btf__free(module);
	return layout;
}

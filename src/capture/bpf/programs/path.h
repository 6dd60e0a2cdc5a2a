/*
 * Sending paths. A record names a path by a key: a hash of its dentries and their names, so a
 * rename of any part gives a new one. The text goes into a ring only if that ring has not carried
 * it lately, which makes a second read of a file cost a few loads for each directory.
 */
#pragma once

#include "capture/bpf/programs/scope.h"

#define PATH_NOT_SENT 1 /* no key is odd */
#define AT_FDCWD (-100)

/* Gives the key of a dentry under a vfsmount, as the running thread sees it, or PATH_NOT_SENT. */
__u64 send_path_at(__u64 mount, __u64 dentry);

/* The same for a struct path. */
static __always_inline __u64 send_path(__u64 address)
{
	struct path *path = (void *)address;

	return send_path_at((__u64)PEEK(path, mnt), (__u64)PEEK(path, dentry));
}

/* The same for one name of an inode, without its directories; 0 if it has none. */
__u64 send_inode_name(__u64 inode);

static __always_inline __u64 *sent_slot(__u64 key)
{
	struct ring_header *ring = ring_of(bpf_get_smp_processor_id());

	return ring ? &ring->paths_sent[path_slot(key)] : NULL;
}

static __always_inline __u64 finish_key(__u64 hash)
{
	return (hash | 2) & ~(__u64)PATH_NOT_SENT;
}

static __always_inline struct path_record *claim_path(struct claim *claim, __u64 key, __u32 bytes)
{
	struct path_record *record = ring_claim(claim, sizeof(*record) + RECORD_ALIGN(bytes),
						RECORD_PATH, 0, RECORD_NO_TASK, bytes);

	if (record)
		record->key = key;
	return record;
}

/* Tells the recorder by which path the running thread has reached a file, unless it did lately. */
int name_file_once(__u64 inode, __u64 file_id);

/* The struct file behind a descriptor of the running thread, or NULL. */
static __always_inline struct file *file_of(__u32 descriptor)
{
	struct fdtable *table = bpf_get_current_task_btf()->files->fdt;

	if (descriptor >= table->max_fds)
		return NULL;
	return (void *)peek(PEEK(table, fd) + descriptor, sizeof(void *));
}

/* A name that a program gave, measured and ready for a record. */
struct name_source {
	__u64 text;
	__u64 base_key;
	__u32 size; /* with the NUL */
	__u32 in_kernel;
};

/* Fills in `size`. Gives the address of the struct path that the name starts from, or 0. */
__u64 measure_name(struct name_source *name, int directory);

/* Fills in `size` and `base_key`. Gives false if the ring is full. */
static __always_inline bool prepare_name(struct name_source *name, int directory)
{
	__u64 base = measure_name(name, directory);

	name->base_key = base ? send_path(base) : 0;
	return name->base_key != PATH_NOT_SENT;
}

static __always_inline __u32 given_name_size(const struct name_source *name)
{
	return sizeof(struct given_name) + RECORD_ALIGN(name->size);
}

static __always_inline void copy_name(struct given_name *to, const struct name_source *name)
{
	__u64 size = name->size;

	to->base_key = name->base_key;
	to->text[0] = '\0';
	OPAQUE(size);
	if (size > PATH_BYTES)
		return;
	if (name->in_kernel)
		bpf_probe_read_kernel_str(to->text, size, (void *)name->text);
	else
		bpf_probe_read_user_str(to->text, size, (void *)name->text);
}

/*
 * The kernel's types, cut down to the members that the programs read, and the means to read them.
 * libbpf fits every access to the running kernel's layout (CO-RE).
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#ifdef __TARGET_ARCH_arm64
#include "capture/bpf/programs/arm64.h"
#else
#include "capture/bpf/programs/x86_64.h"
#endif

#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head *next;
};

struct hlist_node {
	struct hlist_node *next;
};

struct hlist_head {
	struct hlist_node *first;
};

struct qstr {
	__u64 hash_len;
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct hlist_node d_alias;
	struct inode *d_inode;
	struct super_block *d_sb;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	struct mnt_namespace *mnt_ns;
	struct mount *mnt_next_for_sb;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file_system_type {
	int fs_flags;
};

typedef struct {
	__u8 b[16];
} uuid_t;

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
	struct file_system_type *s_type;
	struct block_device *s_bdev;
	struct mount *s_mounts;
	uuid_t s_uuid;
};

typedef struct {
	int counter;
} atomic_t;

struct inode {
	unsigned short i_mode;
	atomic_t i_count;
	unsigned long i_ino;
	unsigned int i_nlink;
	__u32 i_generation;
	__u32 i_rdev;
	__s64 i_size;
	struct super_block *i_sb;
	struct hlist_head i_dentry;
};

struct address_space {
	struct inode *host;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	struct address_space *f_mapping;
	unsigned int f_flags;
	__s64 f_pos;
	void *private_data;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct fs_struct {
	struct path root;
	struct path pwd;
};

struct upid {
	int nr;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct kernfs_node {
	const char *name;
	struct kernfs_node *__parent;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
	struct cgroup_subsys_state *subsys[1];
};

struct mm_struct {
	struct task_struct *owner;
};

struct seccomp {
	int mode;
};

struct task_struct {
	struct thread_info thread_info;
	void *stack;
	unsigned int flags;
	unsigned int in_execve : 1;
	int pid;
	int tgid;
	int exit_state;
	int exit_code;
	__u64 start_time;
	__u64 parent_exec_id, self_exec_id;
	char comm[16];
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
	struct fs_struct *fs;
	struct files_struct *files;
	struct nsproxy *nsproxy;
	struct nameidata *nameidata;
	void *worker_private;
	struct seccomp seccomp;
};

#pragma clang attribute pop

/*
 * peek() reads up to 8 bytes at any kernel address, or gives 0 if that faults. The result is a
 * plain number to the verifier, even if it is a pointer. With bpf_rdonly_cast() that is one guarded
 * load, several times cheaper than the helper. The programs are compiled both ways, because libbpf
 * looks for a missing kernel function in the modules, which takes CAP_SYS_ADMIN.
 */
#ifdef KERNEL_CAN_CAST

/* Stands for some struct of the kernel's that starts with a number. See type_subset.h. */
struct any_word {
	__u64 word;
} __attribute__((preserve_access_index));

extern void *bpf_rdonly_cast(const void *object, __u32 type_id) __ksym;

static __always_inline __u64 peek(const void *address, const __u32 size)
{
	const volatile void *word =
		bpf_rdonly_cast(address, bpf_core_type_id_kernel(struct any_word));

	if (size == 8)
		return *(const volatile __u64 *)word;
	if (size == 4)
		return *(const volatile __u32 *)word;
	return size == 2 ? *(const volatile __u16 *)word : *(const volatile __u8 *)word;
}

#else

/* Not inlined, because each use would take its own word of the 512 bytes of stack. */
static __noinline __u64 peek(const void *address, __u32 size)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, size, address);
	return value;
}

#endif

/* `object->member`, for a pointer whose type the verifier does not know. */
#define PEEK(object, member)                                                                       \
	((typeof((object)->member))peek(&(object)->member, sizeof((object)->member)))

/* A typed pointer as a plain number, fit for hashing and for passing to a global function. */
static __always_inline __u64 address_of(const void *pointer)
{
	return peek(&pointer, sizeof(pointer));
}

#define LOAD(place) (*(const volatile typeof(place) *)&(place))

/* Hides a value's history from the compiler, so that a bounds check on it stays where it is. */
#define OPAQUE(value) asm volatile("" : "+r"(value))

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

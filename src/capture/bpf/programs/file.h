/* What a system call does to a file. */
#pragma once

#include "capture/bpf/programs/path.h"

#define O_APPEND 02000
#define O_DSYNC 010000
#define CREAT_FLAGS 01101 /* O_WRONLY | O_CREAT | O_TRUNC */

/* A system call of the running thread. */
struct call {
	__u64 args[CALL_ARGS_MAX];
	__s64 ret;
	__u32 number;
	__u16 shape;
	__u8 flags; /* of its records */
	__u8 returned;
};

enum file_finding {
	FILE_NONE,     /* a pipe, a socket, a bad descriptor, or nothing that is wanted */
	FILE_FOUND,    /* and its path is in the ring */
	FILE_NOT_SENT, /* the ring is full */
};

static __always_inline __u32 shape_of(__u32 number, __u32 flags)
{
	__u64 index = number;

	OPAQUE(index);
	if (index >= CALL_NUMBERS)
		return CALL_ARGS_MAX;
	return flags & RECORD_COMPAT ? settings.calls[1][index] : settings.calls[0][index];
}

/* Pipes, sockets and the like have a dentry that hangs in no tree. */
static __always_inline bool has_path(struct file *file)
{
	struct dentry *dentry = PEEK(file, f_path.dentry);

	return PEEK(dentry, d_parent) != dentry || PEEK(PEEK(file, f_path.mnt), mnt_root) == dentry;
}

static __always_inline __u32 open_flags(const struct call *call)
{
	__u64 flags = call->shape & CALL_AT ? LOAD(call->args[2]) : LOAD(call->args[1]);

	if (call->shape & CALL_FLAGS_INDIRECT)
		bpf_probe_read_user(&flags, sizeof(flags), (void *)flags);
	return call->shape & CALL_CREATES ? CREAT_FLAGS : flags;
}

/* Fills in all but the path's key. Gives the address of the file's struct path, or 0. */
__u64 describe_file(const struct call *call, struct file_use *use);

/* Leaves what entry_fell_short() needs. */
int note_file_entry(const struct call *call, const struct file_use *use, __u64 file);

static __always_inline enum file_finding find_file(const struct call *call, struct file_use *use)
{
	__u64 path = describe_file(call, use);

	if (!call->returned && !(call->flags & RECORD_FOREIGN) &&
	    call->shape & (CALL_READS | CALL_WRITES))
		note_file_entry(call, use,
				path ? path - bpf_core_field_offset(struct file, f_path) : 0);
	if (!path)
		return FILE_NONE;
	use->path_key = send_path(path);
	return use->path_key == PATH_NOT_SENT ? FILE_NOT_SENT : FILE_FOUND;
}

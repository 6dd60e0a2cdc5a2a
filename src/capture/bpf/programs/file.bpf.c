/* Finding the file, the offset and the byte count of a system call. */
#include "capture/bpf/programs/file.h"
#include "capture/bpf/programs/call_note.h"
#include "capture/bpf/programs/marks.h"

#define RWF_APPEND 0x10
#define RWF_NOAPPEND 0x20
#define IOVECS_MAX 1024

struct vector {
	__u64 address;
	__u64 total;
	__u32 compat;
	__u32 faulted;
};

static long add_length(__u32 index, struct vector *vector)
{
	__u64 length = 0;
	long failed;

	if (vector->compat)
		failed = bpf_probe_read_user(&length, 4, (void *)vector->address + index * 8 + 4);
	else
		failed = bpf_probe_read_user(&length, 8, (void *)vector->address + index * 16 + 8);
	vector->total += length;
	vector->faulted = failed != 0;
	return failed != 0;
}

static __always_inline void find_count(const struct call *call, struct file_use *use)
{
	struct vector vector = {
		.address = call->args[1],
		.total = LOAD(shared.zero),
		.compat = call->flags & RECORD_COMPAT,
	};

	use->count = call->args[2];
	if (call->shape & CALL_VECTOR) {
		if (use->count > IOVECS_MAX)
			return;
		bpf_loop(use->count, add_length, &vector, 0);
		use->count = vector.total;
	}
	if (!vector.faulted)
		use->flags |= FILE_COUNTED;
}

static __always_inline bool appends(const struct call *call, struct file *file)
{
	__u64 rw_flags = call->shape & CALL_RW_FLAGS ? call->args[5] : 0;

	if (!(call->shape & CALL_WRITES) || rw_flags & RWF_NOAPPEND)
		return false;
	return rw_flags & RWF_APPEND || PEEK(file, f_flags) & O_APPEND;
}

static __always_inline bool is_positioned(const struct call *call, __s64 *given)
{
	*given = arch_call_offset(call->args, call->flags & RECORD_COMPAT,
				  call->shape & CALL_VECTOR);
	return call->shape & CALL_POSITIONED && !(call->shape & CALL_RW_FLAGS && *given == -1);
}

/* After the call, the file's position and size have moved on by the bytes that it did. */
static __always_inline void find_offset(const struct call *call, struct file *file,
					struct file_use *use)
{
	__s64 given;
	bool positioned = is_positioned(call, &given);
	__s64 moved = call->returned && call->ret > 0 ? call->ret : 0;

	use->flags |= FILE_SEEKABLE;
	use->offset = positioned ? given : PEEK(file, f_pos) - moved;
	if (!appends(call, file))
		return;
	use->flags |= FILE_APPENDS;
	if (positioned || !moved)
		use->offset = PEEK(PEEK(file, f_inode), i_size) - moved;
}

/* Outside the scope, a call matters only if it may change who owns a page. */
static __always_inline bool find_data(const struct call *call, struct file *file,
				      struct file_use *use)
{
	struct inode *inode = data_inode(file);
	bool foreign = call->flags & RECORD_FOREIGN;
	__u32 open_flags = PEEK(file, f_flags);

	if (!inode_is_followed(inode))
		return !foreign;
	use->file_id = inode_id(inode);
	use->device = inode_format(inode) == S_IFBLK ? PEEK(PEEK(file, f_inode), i_rdev)
						     : PEEK(PEEK(inode, i_sb), s_dev);
	use->flags |= (open_flags & O_DIRECT ? 0 : FILE_CACHED) |
		      (open_flags & O_DSYNC ? FILE_DURABLE : 0);
	return !(call->shape & CALL_WRITES) || mark_writer(use->file_id, !foreign);
}

/* `file` is 0 if the call has none that is of interest. */
__noinline int note_file_entry(const struct call *call, const struct file_use *use, __u64 file)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct call_note *note = call_note_of(task);
	__s64 given;

	if (!call || !use || !note)
		return 0;
	note->tid = task->pid;
	note->uncounted = file && !(use->flags & FILE_COUNTED);
	note->file = 0;
	if (file && (use->flags & (FILE_SEEKABLE | FILE_APPENDS)) == FILE_SEEKABLE &&
	    !is_positioned(call, &given)) {
		note->file = file;
		note->position = use->offset;
	}
	return 0;
}

__noinline __u64 describe_file(const struct call *call, struct file_use *use)
{
	struct inode *inode;
	struct file *file;
	__u32 descriptor, format;

	if (!call || !use)
		return 0;
	descriptor = call->shape & CALL_OPENS ? LOAD(call->ret) : LOAD(call->args[0]);
	file = file_of(descriptor);
	if (!file || !has_path(file))
		return 0;
	inode = PEEK(file, f_inode);
	format = inode_format(inode);
	*use = (struct file_use){ .inode = PEEK(inode, i_ino), .descriptor = descriptor };
	if (format == S_IFREG || format == S_IFBLK) {
		if (settings.owners && !find_data(call, file, use))
			return 0;
		if (call->shape & (CALL_READS | CALL_WRITES))
			find_offset(call, file, use);
	} else if (call->flags & RECORD_FOREIGN) {
		return 0;
	}
	if (call->shape & (CALL_READS | CALL_WRITES))
		find_count(call, use);
	if (call->shape & CALL_OPENS)
		use->open_flags = open_flags(call);
	return (__u64)&file->f_path;
}

/*
 * Copying the strings and small structs that a call's pointers lead to. Only the types in
 * event/calls/types.def are followed, and none of them is the environment or a buffer of data.
 *
 * A program cannot wait for a page. What is not in memory at the entry is tried again at the
 * return, when the kernel has read it itself.
 *
 * Older kernels verify every global function, even one that is never called. So each begins with
 * a look at `settings.decode`, and costs nothing to load without it.
 */
#include "capture/bpf/programs/arguments.h"

#define UNREAD_SLOTS 65536
#define MESSAGES_MAX 1024
#define MESSAGE_BYTES 64 /* a struct mmsghdr */
#define MESSAGE_LENGTH_AT 56
#define POLLFD_BYTES 8
#define FUTEX_COMMAND 0x7f
/* WAIT, LOCK_PI, WAIT_BITSET, WAIT_REQUEUE_PI and LOCK_PI2 */
#define FUTEX_TIMED (1 << 0 | 1 << 6 | 1 << 9 | 1 << 11 | 1 << 13)

struct mm_struct___arguments {
	unsigned long arg_start, arg_end, env_end;
} __attribute__((preserve_access_index));

struct task_struct___arguments {
	struct mm_struct___arguments *mm;
} __attribute__((preserve_access_index));

/* The `unread` of each thread's call. Threads share slots, which at worst costs a second try. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, UNREAD_SLOTS);
	__uint(max_entries, 1);
} unread_arguments SEC(".maps");

/* Strings are copied here only to learn their length. Nothing reads it, so it needs no lock. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, PATH_BYTES);
	__uint(max_entries, 1);
} string_sink SEC(".maps");

static __always_inline __u8 *unread_slot(void)
{
	__u32 zero = 0;
	__u8 *slots = bpf_map_lookup_elem(&unread_arguments, &zero);

	return slots ? slots + (bpf_get_current_task_btf()->pid & (UNREAD_SLOTS - 1)) : NULL;
}

static __always_inline void seal_argument(struct claim *claim, struct argument_record *record,
					  struct source *source, bool failed)
{
	if (failed) {
		record->argument.form = FORM_UNREADABLE;
		source->unread |= 1 << (source->argument.index & 7);
	}
	ring_seal(claim);
}

/* `size` bytes from `address`, as one of the forms that need no more. */
__noinline int send_bytes(struct source *source, __u32 form, __u64 address, __u64 size)
{
	struct argument_record *record;
	struct claim claim;

	if (!settings.decode || !source || size > PATH_BYTES)
		return 1;
	record = claim_argument(&claim, source, form, size);
	if (!record)
		return 0;
	OPAQUE(size);
	seal_argument(&claim, record, source,
		      size > PATH_BYTES ||
			      (size && bpf_probe_read_user(record->bytes, size, (void *)address)));
	return 1;
}

static __always_inline int send_directory_key(struct source *source)
{
	struct fs_struct *fs = PEEK((struct task_struct *)bpf_get_current_task(), fs);

	source->argument.key = send_path((__u64)&fs->pwd);
	return source->argument.key != PATH_NOT_SENT;
}

__noinline int send_current_directory(struct source *source)
{
	if (!settings.decode || !source)
		return 1;
	return send_directory_key(source) && send_bytes(source, FORM_FILE, 0, 0);
}

static __always_inline int send_descriptor(struct source *source, __u32 type)
{
	if (type == ARG_DIRFD && (int)source->argument.value == AT_FDCWD)
		return send_current_directory(source);
	return send_file(source, (__u64)file_of(source->argument.value), true);
}

/* A string that cannot be measured is sent as one byte, which then fails to be read too. */
__noinline int send_string(struct source *source, __u64 address, __u32 from_directory)
{
	__u32 zero = 0;
	char *sink = bpf_map_lookup_elem(&string_sink, &zero);
	char byte = '\0';
	long size;

	if (!settings.decode || !source || !sink)
		return 1;
	size = bpf_probe_read_user_str(sink, PATH_BYTES, (void *)address);
	if (size <= 0)
		return send_bytes(source, FORM_STRING, 0, 1);
	if (size == PATH_BYTES) {
		bpf_probe_read_user(&byte, 1, (void *)address + PATH_BYTES - 1);
		if (byte)
			source->argument.flags |= ARGUMENT_CUT;
	}
	if (from_directory) {
		bpf_probe_read_user(&byte, 1, (void *)address);
		if (byte != '/' && !send_directory_key(source))
			return 0;
	}
	return send_bytes(source, FORM_STRING, address, size - 1);
}

struct argv_walk {
	__u64 pointers;
	char *bytes;
	__u32 used;
	__u8 compat, ended, failed;
};

static long copy_word(__u32 index, struct argv_walk *walk)
{
	__u64 pointer = 0, used = walk->used;
	long size;

	if (walk->compat)
		size = bpf_probe_read_user(&pointer, 4, (void *)walk->pointers + index * 4ULL);
	else
		size = bpf_probe_read_user(&pointer, 8, (void *)walk->pointers + index * 8ULL);
	walk->failed = size != 0;
	walk->ended = !pointer;
	OPAQUE(used);
	if (!pointer || used >= ARGV_BYTES_MAX)
		return 1;
	size = bpf_probe_read_user_str(walk->bytes + used, ARGV_BYTES_MAX - used, (void *)pointer);
	walk->failed = size <= 0;
	walk->used = used + size;
	return size <= 0 || walk->used >= ARGV_BYTES_MAX;
}

__noinline int send_argv(struct source *source)
{
	struct argv_walk walk = { .used = LOAD(shared.zero) };
	struct argument_record *record;
	struct claim claim;

	if (!settings.decode || !source)
		return 1;
	record = claim_argument(&claim, source, FORM_STRINGS, ARGV_BYTES_MAX);
	if (!record)
		return 0;
	walk.pointers = source->argument.value;
	walk.compat = source->compat;
	walk.bytes = record->bytes;
	bpf_loop(ARGV_BYTES_MAX + 1, copy_word, &walk, 0);
	record->argument.size = walk.failed ? 0 : walk.used;
	if (!walk.ended)
		record->argument.flags |= ARGUMENT_CUT;
	seal_argument(&claim, record, source, walk.failed);
	return 1;
}

static __always_inline struct mm_struct___arguments *current_memory(void)
{
	return PEEK((struct task_struct___arguments *)bpf_get_current_task(), mm);
}

/* The kernel has just written these onto the new program's stack. */
static __always_inline int send_new_argv(struct source *source)
{
	struct mm_struct___arguments *memory = current_memory();
	__u64 start = PEEK(memory, arg_start), size = PEEK(memory, arg_end) - start;

	if (size > ARGV_BYTES_MAX) {
		size = ARGV_BYTES_MAX;
		source->argument.flags |= ARGUMENT_CUT;
	}
	return send_bytes(source, FORM_STRINGS, start, size);
}

__noinline int send_exec_argv(void)
{
	struct source source = { .argument = { .phase = PHASE_EXEC, .flags = ARGUMENT_FIRST } };

	return send_new_argv(&source);
}

static __always_inline __u64 user_word(__u64 address, const __u32 size)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, size, (void *)address);
	return word;
}

static __always_inline int send_address(struct source *source, __u32 form, __u64 address,
					__u32 size)
{
	if (!address)
		size = 0;
	if (!size && form != FORM_MESSAGE)
		return 1;
	return send_bytes(source, form, address, size < SOCKADDR_BYTES ? size : SOCKADDR_BYTES);
}

/* A struct msghdr begins with the address of its name, and that name's length. */
static __always_inline int send_message(struct source *source, __u32 form, __u64 message)
{
	return send_address(source, form, user_word(message, 8), user_word(message + 8, 4));
}

static long send_one_message(__u32 index, struct source *source)
{
	__u64 message = source->argument.value + (__u64)index * MESSAGE_BYTES;

	source->argument.amount = user_word(message + MESSAGE_LENGTH_AT, 4);
	__u64 sent = send_message(source, FORM_MESSAGE, message);

	/* The compiler may know that it is 0 or 1. The verifier does not, and has to see a test. */
	OPAQUE(sent);
	source->dropped = !sent;
	return !sent;
}

/* What the kernel reads, of the types that are neither a descriptor nor a string. */
__noinline int send_input(struct source *source, __u32 type, __u64 next, __u64 second)
{
	__u64 pointer = source ? source->argument.value : 0;

	if (!settings.decode || !source)
		return 1;
	if (type == ARG_ARGV)
		return send_argv(source);
	if (type == ARG_PEER || type == ARG_LOCAL)
		return send_address(source, FORM_BYTES, pointer, next);
	if (type == ARG_MESSAGE)
		return send_message(source, FORM_BYTES, pointer);
	if (type == ARG_POLLFDS) {
		if ((__u32)next > POLLFDS_MAX) {
			next = POLLFDS_MAX;
			source->argument.flags |= ARGUMENT_CUT;
		}
		return send_bytes(source, FORM_BYTES, pointer, (__u32)next * POLLFD_BYTES);
	}
	if (type == ARG_FUTEX_TIMEOUT &&
	    ((second & FUTEX_COMMAND) >= 32 || !(FUTEX_TIMED >> (second & 31) & 1)))
		return 1;
	if (type < ARG_TIMESPEC || type > ARG_CLONE_ARGS)
		return 1;
	return send_bytes(source, FORM_BYTES, pointer, arg_bytes(type));
}

/* What the kernel has written, in a call that succeeded. */
__noinline int send_output(struct source *source, __u32 type, __u64 next, __s64 ret)
{
	__u64 pointer = source ? source->argument.value : 0;

	if (!settings.decode || !source)
		return 1;
	if (type == ARG_PEER_OUT || type == ARG_LOCAL_OUT)
		return send_address(source, FORM_BYTES, pointer, user_word(next, 4));
	if (type == ARG_MESSAGE_OUT)
		return send_message(source, FORM_BYTES, pointer);
	if (type == ARG_FD_PAIR_OUT || (type == ARG_STATUS_OUT && ret > 0))
		return send_bytes(source, FORM_BYTES, pointer, arg_bytes(type));
	return 1;
}

static __always_inline bool is_output(__u32 type)
{
	return type == ARG_PEER_OUT || type == ARG_LOCAL_OUT || type == ARG_MESSAGE_OUT ||
	       type == ARG_FD_PAIR_OUT || type == ARG_STATUS_OUT;
}

/* After an exec, the name that it was given lies behind the environment. */
static __always_inline int send_after_exec(struct source *source, __u32 type, __u32 from_directory)
{
	if (type == ARG_ARGV)
		return send_new_argv(source);
	return !from_directory || send_string(source, PEEK(current_memory(), env_end), true);
}

/* Which arguments are sent, besides a bit for each whose memory is to be tried again. */
enum argument_choice {
	CHOOSE_NAMES = 1 << 6, /* descriptors and strings, which make paths together */
	CHOOSE_OUTPUTS = 1 << 7,
	CHOOSE_INPUTS = CHOOSE_OUTPUTS - 1,
};

/* Inlined, because a chain of calls may be only eight deep. */
static __always_inline int send_argument(struct source *source, const struct call *call,
					 const volatile struct call_reading *reading, __u32 index,
					 __u32 choice)
{
	__u32 type = reading->types[index];
	__u64 value = call->args[index],
	      next = index + 1 < CALL_ARGUMENTS ? call->args[index + 1] : 0;
	bool succeeded = source->argument.flags & ARGUMENT_AFTER_SUCCESS;
	bool from_directory =
		type == ARG_NAME && (!index || reading->types[index - 1] != ARG_DIRFD);

	source->argument.value = value;
	source->argument.index = index;
	source->argument.key = 0;
	if (succeeded && reading->traits & READ_EXECS)
		return !(choice >> index & 1) || send_after_exec(source, type, from_directory);
	if (type >= ARG_FD && type <= ARG_DIRFD) {
		if (!(choice & CHOOSE_NAMES) || (succeeded && reading->traits & READ_CLOSES))
			return 1;
		return send_descriptor(source, type);
	}
	if (!value)
		return 1;
	if (type == ARG_NAME || type == ARG_TEXT)
		return !(choice & CHOOSE_NAMES) || send_string(source, value, from_directory);
	if (is_output(type))
		return !(choice & CHOOSE_OUTPUTS) || send_output(source, type, next, call->ret);
	return !(choice >> index & 1) || send_input(source, type, next, call->args[1]);
}

static __always_inline __u32 choice_at_return(const volatile struct call_reading *reading,
					      bool succeeded, __u8 *unread)
{
	__u32 choice = *unread ? *unread | CHOOSE_NAMES : 0;

	if (choice)
		*unread = 0;
	if (succeeded && reading->traits & READ_AT_RETURN)
		choice |= CHOOSE_OUTPUTS;
	if (reading->traits & READ_SOCKET_AGAIN)
		choice |= CHOOSE_NAMES;
	return choice;
}

__noinline int send_arguments(__u32 number, __u32 flags, __u32 phase, __u32 returned)
{
	const volatile struct call_reading *reading = reading_of(number, flags);
	struct source source = { .argument = { .phase = phase, .flags = ARGUMENT_FIRST } };
	__u32 choice = CHOOSE_INPUTS;
	__u8 *unread = unread_slot();
	struct call call = {};

	if (!settings.decode || !reading || !unread)
		return 1;
	read_own_call(&call, &source, number, flags, returned);
	if (returned && call.ret >= 0)
		source.argument.flags |= ARGUMENT_AFTER_SUCCESS;
	if (phase == PHASE_RETURN)
		choice = choice_at_return(reading, call.ret >= 0, unread);
	if (!choice)
		return 1;
#pragma nounroll
	for (__u32 i = 0; i < CALL_ARGUMENTS; i++)
		if (reading->types[i] && !send_argument(&source, &call, reading, i, choice))
			return 0;
	if (phase == PHASE_ENTRY) {
		if (source.unread)
			*unread = source.unread;
		/* Or the recorder might take what an earlier, dropped call has left for this one's.
		 */
		return !(source.argument.flags & ARGUMENT_FIRST) ||
		       send_bytes(&source, FORM_NOTHING, 0, 0);
	}
	if (reading->types[1] == ARG_MESSAGES && call.ret > 0 && call.ret <= MESSAGES_MAX) {
		source.argument.value = call.args[1];
		source.argument.index = 1;
		bpf_loop(call.ret, send_one_message, &source, 0);
		return !source.dropped;
	}
	if (reading->types[CALL_RESULT] != ARG_FD || call.ret < 0)
		return 1;
	source.argument.index = CALL_RESULT;
	source.argument.value = call.ret;
	return send_descriptor(&source, ARG_FD);
}

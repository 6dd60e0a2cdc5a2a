/* Describing a thread that sleeps: its call, what that is on, and its stack. */
#include "capture/bpf/programs/sleeper.h"
#include "capture/bpf/programs/path.h"

#include "event/softirqs.h"

#define PF_IO_WORKER 0x00000010
#define FILE_TYPE_MASK 0170000
#define FILE_TYPE_FIFO 0010000
#define FILE_TYPE_SOCKET 0140000
#define PIPEFS_MAGIC 0x50495045
#define FAMILY_INET 2
#define FAMILY_INET6 10
#define PROTOCOL_TCP 6
#define PROTOCOL_UDP 17
#define POLL_SLOTS 8192
#define FUTEX_COMMAND_MASK 0x7f
/* FUTEX_WAIT, FUTEX_LOCK_PI and FUTEX_LOCK_PI2. glibc's conditions and joins use another. */
#define FUTEX_LOCK_COMMANDS (1 << 0 | 1 << 6 | 1 << 13)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct in6_addr___sleeper {
	char unused;
};

struct sock_common___sleeper {
	__be32 skc_daddr;
	__be16 skc_dport;
	unsigned short skc_family;
	struct in6_addr___sleeper skc_v6_daddr;
};

struct socket___sleeper {
	struct sock *sk;
};

struct bpf_iter__task___sleeper {
	struct task_struct *task;
};

#pragma clang attribute pop

/* A record grows here, since the length of a stack is known only once it is taken. */
struct sleeper_draft {
	struct sleep_facts facts;
	__u64 frames[2 * STACK_FRAMES];
};

/* One is for sched_waking, which nothing interrupts, and one for the task iterator. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__type(key, __u32);
	__type(value, struct sleeper_draft);
	__uint(max_entries, 2);
} sleeper_drafts SEC(".maps");

/* The one descriptor of a thread's last poll(). Another thread may have taken the slot since. */
struct last_poll {
	__u32 tid, descriptor;
};

/* By tid. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct last_poll);
	__uint(max_entries, POLL_SLOTS);
} last_polls SEC(".maps");

static __always_inline __u64 file_of_task(struct task_struct *task, __u32 descriptor)
{
	struct fdtable *table = task->files->fdt;

	return descriptor < table->max_fds ? peek(PEEK(table, fd) + descriptor, sizeof(void *)) : 0;
}

/* Only the thread itself can read its list, so it notes the descriptor as it falls asleep. */
static __always_inline __u64 polled_file(struct task_struct *task, __u64 list, __u32 length)
{
	__u32 tid = task->pid, slot = tid % POLL_SLOTS;
	struct last_poll *last = length == 1 ? bpf_map_lookup_elem(&last_polls, &slot) : NULL;

	if (!last)
		return 0;
	if (tid == (__u32)bpf_get_current_pid_tgid()) {
		long failed = bpf_probe_read_user(&last->descriptor, sizeof(last->descriptor),
						  (void *)list);

		last->tid = failed ? 0 : tid;
		return 0;
	}
	return last->tid == tid ? file_of_task(task, last->descriptor) : 0;
}

static __always_inline __u32 object_of_call(__u64 number, bool compat)
{
	OPAQUE(number);
	if (number >= CALL_NUMBERS)
		return SLEEPS_ON_NOTHING;
	return compat ? settings.sleep_objects[1][number] : settings.sleep_objects[0][number];
}

static __noinline __u64 describe_blocking(struct task_struct *task, struct blocking *blocking)
{
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	__u64 args[2] = {}, file;
	__u32 object, type;

	blocking->call = NO_CALL;
	if (BPF_CORE_READ_BITFIELD(SCHED_OF(task), in_iowait))
		blocking->on = BLOCKED_ON_IO;
	if (task->flags & (PF_KTHREAD | PF_IO_WORKER))
		return 0;
	blocking->call = arch_call_number(regs);
	blocking->compat = arch_call_is_compat(&task->thread_info);
	object = object_of_call(blocking->call, blocking->compat);
	if (object == SLEEPS_ON_NOTHING)
		return 0;
	arch_call_args(regs, blocking->compat, args, 2);
	if (object == SLEEPS_ON_POLL)
		return polled_file(task, args[0], args[1]);
	if (object == SLEEPS_ON_FUTEX) {
		__u32 command = args[1] & FUTEX_COMMAND_MASK;

		blocking->address = args[0];
		if (command < 32 && FUTEX_LOCK_COMMANDS >> command & 1)
			blocking->on = BLOCKED_ON_LOCK;
		return 0;
	}
	file = file_of_task(task, args[0]);
	type = PEEK(PEEK((struct file *)file, f_inode), i_mode) & FILE_TYPE_MASK;
	if (type == FILE_TYPE_FIFO && !blocking->on)
		blocking->on = BLOCKED_ON_PIPE;
	if (type == FILE_TYPE_SOCKET && !blocking->on)
		blocking->on = BLOCKED_ON_SOCKET;
	return file;
}

__noinline int describe_sleepers_file(__u64 address, struct sleep_facts *facts)
{
	struct file *file = (void *)address;
	struct inode *inode = PEEK(file, f_inode);
	__u32 type = PEEK(inode, i_mode) & FILE_TYPE_MASK, family;
	struct sock_common___sleeper *sock;

	if (!facts || !type || PEEK(PEEK(inode, i_sb), s_magic) == PIPEFS_MAGIC)
		return 0;
	if (type != FILE_TYPE_SOCKET)
		return 1;
	sock = (void *)PEEK((struct socket___sleeper *)PEEK(file, private_data), sk);
	family = PEEK(sock, skc_family);
	facts->peer.port = PEEK(sock, skc_dport);
	if (family == FAMILY_INET && facts->peer.port) {
		facts->peer.version = 4;
		bpf_probe_read_kernel(facts->peer.address, 4, &sock->skc_daddr);
	} else if (family == FAMILY_INET6 && facts->peer.port &&
		   bpf_core_field_exists(sock->skc_v6_daddr)) {
		facts->peer.version = 6;
		bpf_probe_read_kernel(facts->peer.address, 16, &sock->skc_v6_daddr);
	}
	return 0;
}

/* A thread that polls several sockets names none, but the packet that wakes it has a sender. */
static __always_inline void read_sender(const __u8 *packet, struct inet_peer *peer)
{
	const __u8 plain_ipv4 = 0x45;
	bool is_v6 = packet[0] >> 4 == 6;
	__u8 protocol = is_v6 ? packet[6] : packet[9];

	if ((!is_v6 && packet[0] != plain_ipv4) ||
	    (protocol != PROTOCOL_TCP && protocol != PROTOCOL_UDP))
		return;
	if (is_v6) {
		peer->version = 6;
		__builtin_memcpy(peer->address, packet + 8, 16);
		__builtin_memcpy(&peer->port, packet + 40, 2);
	} else {
		peer->version = 4;
		__builtin_memcpy(peer->address, packet + 12, 4);
		__builtin_memcpy(&peer->port, packet + 20, 2);
	}
}

__noinline int describe_waking_frame(struct sleep_facts *facts)
{
	struct frame *frame = innermost_frame();
	const char *name;

	if (!facts || !frame)
		return 0;
	if (!facts->peer.version)
		read_sender(frame->packet, &facts->peer);
	name = frame->softirq ? softirq_name(frame->softirq - 1) : frame->irq_name;
	if (name && frame->origin.waker.context == CONTEXT_INTERRUPT)
		bpf_probe_read_kernel_str(facts->interrupt, sizeof(facts->interrupt), name);
	return 0;
}

__noinline int commit_sleeper(__u64 task, __u32 state, struct sleeper_draft *draft)
{
	struct sleeper_record *record;
	struct claim claim;
	__u64 size;

	if (!draft)
		return 0;
	size = sizeof(draft->facts) +
	       (draft->facts.frame_count + draft->facts.waker_frame_count) * sizeof(__u64);
	OPAQUE(size);
	if (size > sizeof(*draft))
		return 0;
	record = claim_about(&claim, task, sizeof(record->header) + size, RECORD_SLEEPER, state);
	if (!record)
		return 0;
	OPAQUE(size);
	if (size <= sizeof(*draft))
		bpf_probe_read_kernel(&record->facts, size, draft);
	ring_seal(&claim);
	return 0;
}

static __always_inline __u64 frames_in(long bytes)
{
	return bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
}

static __always_inline void send_sleeper(__u64 *ctx, struct task_struct *task,
					 const struct wake_origin *waker)
{
	__u32 slot = !waker, state = is_runnable(task) ? 0 : SCHED_OF(task)->__state;
	struct sleeper_draft *draft = bpf_map_lookup_elem(&sleeper_drafts, &slot);
	struct running_work *work;
	__u64 file, count = 0;

	if (!draft)
		return;
	draft->facts = (struct sleep_facts){ .blocking.call = NO_CALL };
	draft->facts.cpu = task->thread_info.cpu;
	draft->facts.on_cpu = SCHED_OF(task)->on_cpu;
	draft->facts.in_scope = in_scope(task);
	if (state) {
		file = describe_blocking(task, &draft->facts.blocking);
		if (file && describe_sleepers_file(file, &draft->facts))
			draft->facts.path_key = send_path((__u64) & ((struct file *)file)->f_path);
		count = frames_in(bpf_get_task_stack(task, draft->frames, STACK_BYTES, 0));
		draft->facts.frame_count = count;
	}
	OPAQUE(count);
	if (waker && count <= STACK_FRAMES) {
		draft->facts.waker_frame_count =
			frames_in(bpf_get_stack(ctx, draft->frames + count, STACK_BYTES, 0));
		describe_waking_frame(&draft->facts);
		work = work_of(waker);
		draft->facts.work_function = work ? work->function : 0;
	}
	commit_sleeper(address_of(task), state, draft);
}

/* Runs at the start and the end: a thread that hangs, or spins alone, makes no events. */
SEC("iter/task")
int survey_sleepers(struct bpf_iter__task___sleeper *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task || task->exit_state || !is_followed(task))
		return 0;
	if (in_scope(task) || is_runnable(task))
		send_sleeper(NULL, task, NULL);
	return 0;
}

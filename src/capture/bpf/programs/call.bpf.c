/*
 * System calls. A call that uses no file, in a thread that the recorder knows, is written by the
 * program itself; all else is left to functions. They are many and shallow, because a chain of
 * calls has 512 bytes of stack in all.
 *
 * A file.* event has no record of its own. The recorder puts it together from the call's entry and
 * return, so a dropped return may count as two events.
 */
#include "capture/bpf/programs/arguments.h"
#include "capture/bpf/programs/call_note.h"
#include "capture/bpf/programs/counters.h"
#include "capture/bpf/programs/inode.h"

#define NOT_ADMITTED (-1)

static __always_inline __u32 current_tid(void)
{
	return bpf_get_current_task_btf()->pid;
}

/* Use this and never ARGUMENT, because the context may be a classic program's. */
static __always_inline struct pt_regs *call_registers(__u64 *ctx)
{
	if (settings.classic)
		return (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	return ARGUMENT(struct pt_regs *, 0);
}

static __always_inline __s64 call_result(__u64 *ctx, __u32 flags)
{
	return arch_call_result(call_registers(ctx), flags & RECORD_COMPAT);
}

static __always_inline bool files_followed(void)
{
	return settings.file_events || settings.owners;
}

static __always_inline bool uses_descriptor(const struct call *call)
{
	return files_followed() && call->shape & CALL_USES_FILE && !(call->shape & CALL_NAMELESS);
}

static __always_inline void read_call(__u64 *ctx, __u32 number, __u32 flags, struct call *call)
{
	call->number = number;
	call->shape = shape_of(number, flags);
	call->flags = flags;
	arch_call_args(call_registers(ctx), flags & RECORD_COMPAT, call->args, CALL_ARGS_MAX);
}

static __noinline int drop_call(__u32 events)
{
	thread_forget(current_tid());
	return ring_drop(events);
}

/*
 * What it costs to drop a record that stands for `events`. Without a write's range its pages would
 * be charged to an earlier writer, so that is a loss even if no event is.
 */
static __always_inline __u32 weigh(const struct call *call, const struct file_use *use,
				   __u32 events)
{
	/* With only a device as the scope, every task is outside it, but its files are not. */
	if (call->flags & RECORD_FOREIGN)
		events =
			call->returned && use->file_id && call->shape & settings.device_file_events;
	if (!(call->shape & CALL_WRITES) || !(use->flags & FILE_CACHED))
		return events;
	note_disk_loss();
	return events ? events : 1;
}

static __always_inline __u32 arg_count(__u32 shape)
{
	return wanted(EVENT_BIT(SYSCALL_ENTRY)) ? shape & CALL_ARGS_MASK : 0;
}

static __always_inline bool write_entry(__u64 *ctx, __u32 tid, __u32 number, __u32 flags,
					__u32 shape)
{
	__u32 count = arg_count(shape);
	struct entry_record *record;
	struct claim claim;

	record = ring_claim(&claim, sizeof(*record) + count * 8, RECORD_CALL_ENTRY, tid, flags,
			    number);
	if (!record)
		return false;
	arch_call_args(call_registers(ctx), flags & RECORD_COMPAT, record->args, count);
	ring_commit(ctx, &claim);
	return true;
}

static __noinline bool send_entry(__u64 *ctx, const struct call *call)
{
	return write_entry(ctx, current_tid(), call->number, call->flags, call->shape);
}

static __noinline bool send_file_entry(__u64 *ctx, const struct call *call,
				       const struct file_use *use)
{
	__u32 count = arg_count(call->shape);
	struct file_entry_record *record;
	struct claim claim;

	record = ring_claim(&claim, sizeof(*record) + count * 8, RECORD_FILE_ENTRY, current_tid(),
			    call->flags, call->number);
	if (!record)
		return false;
	record->file = *use;
	arch_call_args(call_registers(ctx), call->flags & RECORD_COMPAT, record->args, count);
	ring_commit(ctx, &claim);
	return true;
}

static __always_inline bool is_decoded(__u32 number, __u32 flags, __u32 traits)
{
	return settings.decode && wanted(EVENT_BIT(SYSCALL_ENTRY) | EVENT_BIT(SYSCALL_RETURN)) &&
	       call_has_trait(number, flags, traits);
}

/*
 * Sends what stands behind the arguments, just before the record of the entry or the return. If
 * there is no room, that record is dropped too. An entry may be `late`: sent at the return.
 */
static __always_inline bool decode_entry(__u32 number, __u32 flags, bool late)
{
	if (!is_decoded(number, flags, READ_AT_ENTRY) ||
	    send_arguments(number, flags, PHASE_ENTRY, late))
		return true;
	drop_call(1);
	return false;
}

static __always_inline bool decode_return(__u32 number, __u32 flags, __u32 shape)
{
	bool transfers = settings.file_events && shape & CALL_TRANSFERS;

	if ((!transfers || (current_is_known(current_tid()) && send_transfers(number, flags))) &&
	    (!is_decoded(number, flags, READ_AT_ENTRY | READ_AT_RETURN) ||
	     send_arguments(number, flags, PHASE_RETURN, true)))
		return true;
	drop_call(1);
	return false;
}

static __noinline int enter_slowly(__u64 *ctx, __u32 number, __u32 flags)
{
	enum file_finding finding = FILE_NONE;
	struct file_use use = {};
	struct call call = {};
	__u8 *state;

	read_call(ctx, number, flags, &call);
	if (uses_descriptor(&call))
		finding = find_file(&call, &use);
	if (finding == FILE_NONE && call.flags & RECORD_FOREIGN)
		return 0;
	if (finding == FILE_NOT_SENT || !current_is_known(current_tid()) ||
	    !(finding == FILE_FOUND ? send_file_entry(ctx, &call, &use) : send_entry(ctx, &call)))
		return drop_call(weigh(&call, &use, wanted(EVENT_BIT(SYSCALL_ENTRY))));
	state = thread_state(current_tid());
	if (state && !(*state & THREAD_PAIRED))
		*state |= THREAD_PAIRED;
	return 0;
}

static __always_inline bool write_return(__u64 *ctx, __u32 tid, __u32 number, __u32 flags)
{
	struct return_record *record;
	struct claim claim;

	record = ring_claim(&claim, sizeof(*record), RECORD_CALL_RETURN, tid, flags, number);
	if (!record)
		return false;
	record->ret = call_result(ctx, flags);
	ring_commit(ctx, &claim);
	return true;
}

static __noinline bool send_return(__u64 *ctx, const struct call *call)
{
	return write_return(ctx, current_tid(), call->number, call->flags);
}

static __noinline bool send_file_return(__u64 *ctx, const struct call *call,
					const struct file_use *use)
{
	struct file_return_record *record;
	struct claim claim;

	record = ring_claim(&claim, sizeof(*record), RECORD_FILE_RETURN, current_tid(), call->flags,
			    call->number);
	if (!record)
		return false;
	record->ret = call->ret;
	record->file = *use;
	ring_commit(ctx, &claim);
	return true;
}

static __noinline bool send_failed_open(__u64 *ctx, const struct call *call,
					const struct name_source *name)
{
	struct open_failed_record *record;
	struct claim claim;

	record = ring_claim(&claim, sizeof(*record) + given_name_size(name), RECORD_OPEN_FAILED,
			    current_tid(), call->flags, call->number);
	if (!record)
		return false;
	record->ret = call->ret;
	record->open_flags = open_flags(call);
	copy_name((void *)(record + 1), name);
	ring_commit(ctx, &claim);
	return true;
}

static __noinline __u32 return_weight(const struct call *call, struct file_use *use)
{
	bool has_file = !uses_descriptor(call) || describe_file(call, use);
	__u32 events = wanted(EVENT_BIT(SYSCALL_RETURN)) +
		       (call->shape & settings.file_events && has_file);

	return weigh(call, use, events);
}

static __noinline int return_failed_open(__u64 *ctx, __u32 number, __u32 flags)
{
	struct call call = { .ret = call_result(ctx, flags) };
	struct name_source name = {};

	if (flags & RECORD_FOREIGN)
		return 0;
	read_call(ctx, number, flags, &call);
	if (!(call.shape & CALL_NAMELESS))
		name.text = call.shape & CALL_AT ? LOAD(call.args[1]) : LOAD(call.args[0]);
	if (prepare_name(&name, call.shape & CALL_AT ? call.args[0] : AT_FDCWD) &&
	    current_is_known(current_tid()) && send_failed_open(ctx, &call, &name))
		return 0;
	return drop_call(wanted(EVENT_BIT(SYSCALL_RETURN)) + !!(settings.file_events & CALL_OPENS));
}

static __noinline bool return_knows_more(const struct call *call)
{
	__u8 *state = thread_state(current_tid());

	if (!uses_descriptor(call))
		return files_followed() && call->shape & CALL_OPENS;
	/* Outside the scope, the entry may have been of no interest, and then so is this. */
	if (!state || !(*state & THREAD_PAIRED) || call->flags & RECORD_FOREIGN)
		return true;
	if (call->shape & (CALL_READS | CALL_WRITES) &&
	    entry_fell_short(bpf_get_current_task_btf(), call->ret))
		return true;
	if (!(call->shape & CALL_WRITES) || call->ret <= 0)
		return false;
	return call->shape & CALL_RW_FLAGS || PEEK(file_of(call->args[0]), f_flags) & O_APPEND;
}

static __noinline int return_slowly(__u64 *ctx, __u32 number, __u32 flags)
{
	struct call call = { .ret = call_result(ctx, flags), .returned = true };
	enum file_finding finding = FILE_NONE;
	struct file_use use = {};

	read_call(ctx, number, flags, &call);
	if (return_knows_more(&call)) {
		finding = find_file(&call, &use);
		if (finding == FILE_NONE && call.flags & RECORD_FOREIGN)
			return 0;
	}
	if (finding != FILE_NOT_SENT && current_is_known(current_tid()) &&
	    (finding == FILE_FOUND ? send_file_return(ctx, &call, &use) : send_return(ctx, &call)))
		return 0;
	return drop_call(return_weight(&call, &use));
}

/* If a read through a file's cache needs the disk, page_add and block_queue see all that matters.
 */
static __always_inline bool reads_past_cache(__u64 *ctx, __u32 flags)
{
	__u64 descriptor = 0;
	struct file *file;

	arch_call_args(call_registers(ctx), flags & RECORD_COMPAT, &descriptor, 1);
	file = file_of(descriptor);
	return PEEK(file, f_flags) & O_DIRECT || inode_format(PEEK(file, f_inode)) == S_IFBLK;
}

/* For a thread that is not steady: the flag to add to its records, or NOT_ADMITTED. */
static __always_inline int admit(__u64 *ctx, __u32 shape, __u32 flags, __u8 state,
				 const struct task_struct *task)
{
	__u32 roles = settings.owners == OWNERS_OF_SCOPE ? CALL_WRITES : CALL_FILE_ROLES;

	if (state_in_scope(state, task))
		return 0;
	if (!settings.owners || !(shape & roles) || shape & CALL_NAMELESS)
		return NOT_ADMITTED;
	if (shape & CALL_READS & ~settings.device_file_events && !reads_past_cache(ctx, flags))
		return NOT_ADMITTED;
	return is_ktrail(task) ? NOT_ADMITTED : RECORD_FOREIGN;
}

static __always_inline bool is_ignored(__u8 state)
{
	if (state & THREAD_IN_SCOPE || settings.whole_system)
		return false;
	return settings.owners == OWNERS_OF_SCOPE ? !shared.scope_writes : !settings.owners;
}

/* Whether the recorder needs this read or write to tell who owns a page, or which file it is of. */
static __noinline bool bears_on_owners(__u64 *ctx, __u32 number, __u32 flags)
{
	struct file_use use = {};
	struct call call = {};

	read_call(ctx, number, flags, &call);
	if (call.shape & CALL_READS && !reads_past_cache(ctx, flags))
		return false;
	return describe_file(&call, &use) && use.file_id;
}

/* Whether a filter takes the entry, so that it is not sent now. */
static __always_inline bool count_entry(__u64 *ctx, struct task_struct *task, __u8 state,
					__u32 number, __u32 flags)
{
	__u32 handling = handling_of(number, flags);
	struct call_counter *counter;

	if (!handling || !state_in_scope(state, task))
		return false;
	if (handling == HANDLE_COUNT)
		return true;
	counter = counter_of(task, number, flags);
	if (!counter)
		return false;
	counter->entry_ns = 0;
	if (settings.owners && handling & HANDLE_FILE && bears_on_owners(ctx, number, flags))
		return false;
	counter_open(counter, handling, call_registers(ctx), flags);
	return true;
}

static __always_inline enum counter_verdict count_return(__u64 *ctx, struct task_struct *task,
							 __u8 state, __u32 number, __u32 flags)
{
	__u32 handling = handling_of(number, flags);
	enum counter_verdict verdict;
	struct call_counter *counter;

	if (!handling || !state_in_scope(state, task))
		return SEND_RETURN;
	counter = counter_of(task, number, flags);
	if (!counter)
		return SEND_RETURN;
	verdict = counter_close(counter, handling, call_result(ctx, flags));
	if (verdict != SEND_ENTRY_TOO || send_call_began(counter, number, flags))
		return verdict;
	drop_call(1);
	return SEND_RETURN;
}

PROGRAM(call_enter, sys_enter, EVENT_BIT(SYSCALL_ENTRY) | FILE_EVENTS | NEEDS_OWNERS,
	.order = ATTACH_LAST, .has_classic = true)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 tid = task->pid, number, flags, shape;
	__u8 *state = thread_state(tid);
	int admitted;

	if (!state || is_ignored(*state))
		return 0;
	flags = arch_call_is_compat(&task->thread_info) ? RECORD_COMPAT : 0;
	number = arch_call_number(call_registers(ctx));
	shape = shape_of(number, flags);
	note_call_entered(task);
	if (count_entry(ctx, task, *state, number, flags))
		return 0;
	if (!wanted(EVENT_BIT(SYSCALL_ENTRY)) && !(shape & CALL_FILE_ROLES))
		return 0;
	if (settings.decode && state_in_scope(*state, task) && !decode_entry(number, flags, false))
		return 0;
	if (*state == THREAD_STEADY && !(files_followed() && shape & CALL_USES_FILE)) {
		if (!write_entry(ctx, tid, number, flags, shape))
			drop_call(wanted(EVENT_BIT(SYSCALL_ENTRY)));
		return 0;
	}
	admitted = admit(ctx, shape, flags, *state, task);
	if (admitted != NOT_ADMITTED)
		enter_slowly(ctx, number, flags | admitted);
	return 0;
}

PROGRAM(call_return, sys_exit, EVENT_BIT(SYSCALL_RETURN) | FILE_EVENTS | NEEDS_OWNERS,
	.has_classic = true)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 tid = task->pid, number, flags, shape;
	__u8 *state = thread_state(tid);
	enum counter_verdict verdict;
	int admitted;
	bool denied;

	if (!state || is_ignored(*state))
		return 0;
	flags = arch_call_is_compat(&task->thread_info) ? RECORD_COMPAT : 0;
	number = arch_call_number(call_registers(ctx));
	shape = files_followed() ? shape_of(number, flags) : 0;
	denied = note_call_returned(task);
	verdict = count_return(ctx, task, *state, number, flags);
	if (verdict == COUNTED)
		return 0;
	/* A call that seccomp has denied, or that a filter turns out to keep, gets its entry now.
	 */
	if ((denied || verdict == SEND_ENTRY_TOO) && state_in_scope(*state, task) &&
	    (wanted(EVENT_BIT(SYSCALL_ENTRY)) || shape & CALL_FILE_ROLES) &&
	    decode_entry(number, flags, true))
		enter_slowly(ctx, number, flags);
	if ((settings.decode || shape & CALL_TRANSFERS) && state_in_scope(*state, task) &&
	    !decode_return(number, flags, shape))
		return 0;
	if (!wanted(EVENT_BIT(SYSCALL_RETURN)) && !(shape & CALL_FILE_ROLES))
		return 0;
	if (*state == THREAD_STEADY && !(shape & (CALL_WRITES | CALL_SYNCS | CALL_OPENS)) &&
	    !(shape & CALL_READS && entry_fell_short(task, call_result(ctx, flags)))) {
		if (!write_return(ctx, tid, number, flags))
			return_slowly(ctx, number, flags);
		return 0;
	}
	admitted = admit(ctx, shape, flags, *state, task);
	if (admitted == NOT_ADMITTED)
		return 0;
	if (shape & CALL_OPENS && call_result(ctx, flags) < 0)
		return_failed_open(ctx, number, flags | admitted);
	else
		return_slowly(ctx, number, flags | admitted);
	return 0;
}

CLASSIC_PROGRAM(call_enter, raw_syscalls, sys_enter)
CLASSIC_PROGRAM(call_return, raw_syscalls, sys_exit)

/* Copying user stacks, and following where processes have code. See user_stack_record.h. */
#include "capture/bpf/programs/file.h"
#include "capture/bpf/programs/sleeper.h"
#include "capture/bpf/user_stack_record.h"

#define PROT_EXEC 0x4
#define MAP_ANONYMOUS 0x20
#define OWING_SLOTS 32768
#define LOWEST_ERROR ((__u64)-4095)
/* A stack whose top is not known, such as a coroutine's, is taken to be shallow. */
#define UNBOUNDED_STACK_BYTES (16 << 10)
#define STACK_SIZE_PLAUSIBLE (64 << 20)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	void *vdso;
} mm_context_t;

struct mm_struct___code {
	unsigned long start_code, end_code, start_stack;
	struct file *exe_file;
	mm_context_t context;
};

struct thread_struct___tls {
#ifdef __TARGET_ARCH_arm64
	struct {
		unsigned long tp_value;
	} uw;
#define THREAD_POINTER uw.tp_value
#else
	unsigned long fsbase;
#define THREAD_POINTER fsbase
#endif
};

struct task_struct___user {
	struct mm_struct___code *mm;
	struct thread_struct___tls thread;
};

struct vm_area_struct___code {
	unsigned long vm_start, vm_end, vm_pgoff;
	struct file *vm_file;
};

struct timespec64___file {
	__s64 tv_sec;
	long tv_nsec;
};

struct inode___until_6_6 {
	struct timespec64___file i_mtime;
};

struct inode___until_6_10 {
	struct timespec64___file __i_mtime;
};

struct inode___times {
	__s64 i_mtime_sec;
	__u32 i_mtime_nsec;
};

#pragma clang attribute pop

static __always_inline struct mm_struct___code *own_memory(void)
{
	return PEEK((struct task_struct___user *)bpf_get_current_task(), mm);
}

static __always_inline __u64 *saved_registers(struct task_struct *task)
{
	return (__u64 *)address_of((void *)bpf_task_pt_regs(task));
}

static __always_inline void describe_process(struct user_process *process)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct mm_struct___code *memory = own_memory();

	process->code_start = PEEK(memory, start_code);
	process->code_end = PEEK(memory, end_code);
	process->stack_start = PEEK(memory, start_stack);
	process->start_ns = PEEK(PEEK(task, group_leader), start_time);
	process->pid = PEEK(task, tgid);
	process->inner_pid = pid_at_level((__u64)task, PID_LEVELS_MAX);
	process->local_pid = pid_at_level((__u64)task, shared.recorder_level);
	process->local_ppid = pid_at_level((__u64)PEEK(task, real_parent), shared.recorder_level);
}

struct stack_range {
	__u64 at, end;
};

/* The C libraries keep a thread's own data just above its stack. */
static __always_inline __u64 end_of_stack(__u64 sp)
{
	struct task_struct___user *task = (void *)bpf_get_current_task();
	__u64 size = PEEK(PEEK(task, mm), start_stack) - sp;
	__u64 to_own_data = PEEK(task, thread.THREAD_POINTER) - sp;

	if (to_own_data < size)
		size = to_own_data;
	if (size > STACK_SIZE_PLAUSIBLE)
		return sp + UNBOUNDED_STACK_BYTES;
	return sp + (size < USER_STACK_BYTES_MAX ? size : USER_STACK_BYTES_MAX);
}

/* Stacks leave the last quarter of a ring to events: a stack may be cut, but nothing is lost. */
static long send_stack_page(__u32 step, struct stack_range *range)
{
	struct ring_header *ring = ring_of(bpf_get_smp_processor_id());
	__u64 size = STACK_PAGE_BYTES - range->at % STACK_PAGE_BYTES;
	struct stack_page_record *record;
	struct claim claim;

	if (size > range->end - range->at)
		size = range->end - range->at;
	OPAQUE(size);
	if (!size || size > STACK_PAGE_BYTES || !ring ||
	    !ring_has_room(ring, LOAD(ring->head), settings.ring_bytes / 4))
		return 1;
	record = ring_claim(&claim, sizeof(*record) + RECORD_ALIGN((__u32)size), RECORD_STACK_PAGE,
			    bpf_get_current_pid_tgid(), 0, size);
	if (!record)
		return 1;
	record->address = range->at;
	range->at += size;
	OPAQUE(size);
	if (size > STACK_PAGE_BYTES ||
	    bpf_probe_read_user(record->bytes, size, (void *)record->address) < 0)
		record->header.detail |= STACK_PAGE_ABSENT;
	ring_seal(&claim);
	return 0;
}

/* Fills in the range to copy, which is empty for a thread without a stack. */
static __noinline bool send_registers(__u32 tid, struct stack_range *range)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 *registers = saved_registers(task);
	struct user_stack_record *record;
	struct claim claim;

	/* The threads of io_uring have a process's memory, but never run its code. */
	if (task->pid != tid || task->flags & PF_KTHREAD || !own_memory() || !in_scope(task) ||
	    !peek(registers + SAVED_PC, 8)) {
		if (!ring_claim(&claim, sizeof(record->header), RECORD_USER_STACK, tid, 0, 0))
			return 0;
		ring_seal(&claim);
		return 1;
	}
	record = ring_claim(&claim, sizeof(*record), RECORD_USER_STACK, tid, 0,
			    LOAD(shared.mappings_dropped));
	if (!record)
		return 0;
	describe_process(&record->process);
	bpf_probe_read_kernel(record->registers, sizeof(record->registers), registers);
	range->at = record->registers[SAVED_SP];
	range->end = end_of_stack(range->at);
	ring_seal(&claim);
	return 1;
}

__noinline int send_user_stack(__u32 tid)
{
	struct stack_range range = {};

	if (!send_registers(tid, &range))
		return 0;
	bpf_loop(USER_STACK_BYTES_MAX / STACK_PAGE_BYTES + 1, send_stack_page, &range, 0);
	return 1;
}

/* By tid: the tid again, if the thread owes the stack of a long wait. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
	__uint(max_entries, OWING_SLOTS);
} owing_threads SEC(".maps");

static __always_inline __u32 *owing_slot(__u32 tid)
{
	__u32 slot = tid % OWING_SLOTS;

	return bpf_map_lookup_elem(&owing_threads, &slot);
}

static __always_inline bool send_wait_step(__u32 tid, __u32 step)
{
	struct claim claim;

	if (!ring_claim(&claim, sizeof(struct record), RECORD_WAIT_STACK, tid, 0, step))
		return false;
	ring_seal(&claim);
	return true;
}

/* After a fault the thread goes back to its own code unseen, and after an exec that is gone. */
static void expect_wait_stack(struct task_struct *task)
{
	__u32 number = arch_call_number((struct pt_regs *)bpf_task_pt_regs(task));
	__u32 *slot = owing_slot(task->pid);

	if (slot && in_scope(task) && !(task->flags & (PF_KTHREAD | PF_IO_WORKER)) &&
	    number < CALL_NUMBERS && !(shape_of(number, 0) & CALL_EXECS) &&
	    send_wait_step(task->pid, WAIT_STACK_EXPECTED))
		*slot = task->pid;
}

__noinline int send_wait_stack(void)
{
	__u32 tid = bpf_get_current_pid_tgid();
	__u32 *slot = owing_slot(tid);

	if (!slot || !tid || *slot != tid)
		return 0;
	*slot = 0;
	return send_user_stack(tid) && send_wait_step(tid, WAIT_STACK_SENT);
}

static __always_inline __s64 modified_ns(struct inode *inode)
{
	const __s64 ns_per_s = 1000000000;
	struct inode___until_6_6 *oldest = (void *)inode;
	struct inode___until_6_10 *older = (void *)inode;
	struct inode___times *times = (void *)inode;

	if (bpf_core_field_exists(times->i_mtime_sec))
		return PEEK(times, i_mtime_sec) * ns_per_s + PEEK(times, i_mtime_nsec);
	if (bpf_core_field_exists(older->__i_mtime))
		return PEEK(older, __i_mtime.tv_sec) * ns_per_s + PEEK(older, __i_mtime.tv_nsec);
	return PEEK(oldest, i_mtime.tv_sec) * ns_per_s + PEEK(oldest, i_mtime.tv_nsec);
}

struct code_range {
	__u64 start, end, offset;
	struct file *file;
	__u32 change;
};

static __noinline int send_mapping(const struct code_range *range)
{
	struct inode *inode = PEEK(range->file, f_inode);
	__u64 path_key = range->file ? send_path((__u64)&range->file->f_path) : 0;
	struct mapping_record *record = NULL;
	struct claim claim;

	if (path_key != PATH_NOT_SENT)
		record = ring_claim(&claim, sizeof(*record), RECORD_USER_MAPPING, 0, RECORD_NO_TASK,
				    range->change);
	if (!record) {
		__sync_fetch_and_add(&shared.mappings_dropped, 1);
		return 0;
	}
	describe_process(&record->process);
	record->start = range->start;
	record->end = range->end;
	record->offset = range->offset;
	record->path_key = path_key;
	record->inode = PEEK(inode, i_ino);
	record->size = PEEK(inode, i_size);
	record->modified_ns = modified_ns(inode);
	ring_seal(&claim);
	return 0;
}

static long note_area(struct task_struct *task, void *found, struct code_range *range)
{
	struct vm_area_struct___code *area = (void *)address_of(found);

	range->start = PEEK(area, vm_start);
	range->end = PEEK(area, vm_end);
	range->offset = PEEK(area, vm_pgoff) << settings.page_bits;
	range->file = PEEK(area, vm_file);
	range->change = range->file ? MAPS_FILE : MAPS_NO_FILE;
	return 0;
}

/* It fails while another thread changes the process's mappings. */
static __noinline bool find_area(__u64 address, struct code_range *range)
{
	return !bpf_find_vma(bpf_get_current_task_btf(), address, note_area, range, 0);
}

PROGRAM(code_inherited, task_newtask, NEEDS_USER_STACKS, .order = ATTACH_MIDDLE)
{
	struct task_struct *child = ARGUMENT(struct task_struct *, 0);
	struct code_range range = { .start = child->tgid, .change = MAPS_CHILD };

	if (child->pid == child->tgid && current_in_scope() && own_memory())
		send_mapping(&range);
	return 0;
}

/* The kernel itself maps the program, its interpreter (where it starts), and the vDSO. */
PROGRAM(code_executed, sched_process_exec, NEEDS_USER_STACKS, .order = ATTACH_MIDDLE)
{
	struct mm_struct___code *memory = own_memory();
	__u64 start = peek(saved_registers(bpf_get_current_task_btf()) + SAVED_PC, 8);
	struct code_range range = {};

	if (!current_in_scope())
		return 0;
	if (find_area(start, &range))
		send_mapping(&range);
	if (find_area(PEEK(memory, start_code), &range)) {
		/* On an overlay, only this file has the path that the process knows. */
		range.file = PEEK(memory, exe_file);
		send_mapping(&range);
	}
	if (find_area((__u64)PEEK(memory, context.vdso), &range)) {
		range.change = MAPS_VDSO;
		send_mapping(&range);
	}
	return 0;
}

static __noinline int follow_mapping_call(__u64 *ctx, __u32 number)
{
	__u64 args[CALL_ARGS_MAX], result = call_result(ctx, 0);
	__u64 page_mask = (1ULL << settings.page_bits) - 1;
	struct code_range range = { .change = MAPS_UNKNOWN };

	arch_call_args(call_registers(ctx), false, args, CALL_ARGS_MAX);
	if (result >= LOWEST_ERROR || !(args[2] & PROT_EXEC))
		return 0;
	range.start = number == settings.mmap_call ? result : args[0];
	range.end = range.start + ((args[1] + page_mask) & ~page_mask);
	if (number != settings.mmap_call) {
		find_area(range.start, &range);
	} else if (args[3] & MAP_ANONYMOUS) {
		range.change = MAPS_NO_FILE;
	} else {
		range.offset = args[5];
		range.file = file_of(args[4]);
		range.change = range.file ? MAPS_FILE : MAPS_UNKNOWN;
	}
	return send_mapping(&range);
}

PROGRAM(code_mapped, sys_exit, NEEDS_USER_STACKS, .has_classic = true)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 number = arch_call_number(call_registers(ctx));

	if (wait_stacks_wanted())
		send_wait_stack();
	if ((number == settings.mmap_call || number == settings.mprotect_call) &&
	    !arch_call_is_compat(&task->thread_info) && in_scope(task))
		follow_mapping_call(ctx, number);
	return 0;
}

CLASSIC_PROGRAM(code_mapped, raw_syscalls, sys_exit)

/* For threads that are blocked: writes the registers of each. It needs no map and no settings. */
SEC("iter/task")
int list_registers(struct bpf_iter__task *ctx)
{
	__u64 registers[SAVED_REGISTERS] = {};
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	bpf_probe_read_kernel(registers, sizeof(registers), (void *)bpf_task_pt_regs(task));
	bpf_seq_write(ctx->meta->seq, registers, sizeof(registers));
	return 0;
}

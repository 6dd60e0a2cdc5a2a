/* The marks by which the copies of a program take turns. program.h explains them. */
#include "capture/bpf/programs/program.h"

/* An interrupt's frame is larger than a step, and no stack is larger than all steps. */
#define STACK_STEP_BYTES 64
#define STACK_STEPS 1024
#define TIDS_PER_COLUMN (TID_LIMIT / CACHE_LINE)

/* A byte for each tid, if tasks can be preempted. The recorder sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, 1);
	__uint(max_entries, 1);
} task_marks SEC(".maps");

/* For the interrupts' stack, and for the task's. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, STACK_STEPS);
	__uint(max_entries, 2);
} cpu_marks SEC(".maps");

/* The context lies on the stack, at the same address for each copy. */
static __always_inline __u8 *find_mark(__u64 context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 top = address_of((void *)bpf_task_pt_regs(task));
	__u32 tid = task->pid & (TID_LIMIT - 1), key = 0;
	bool on_task_stack = context >= (__u64)task->stack && context < top;
	__u64 index;
	__u8 *marks;

	if (settings.spares && on_task_stack && tid) {
		/* Neighbouring tids run on different CPUs, so they get different cache lines. */
		index = tid % TIDS_PER_COLUMN * CACHE_LINE + tid / TIDS_PER_COLUMN;
		OPAQUE(index);
		index %= TID_LIMIT;
		marks = bpf_map_lookup_elem(&task_marks, &key);
	} else {
		key = on_task_stack;
		index = context / STACK_STEP_BYTES % STACK_STEPS;
		marks = bpf_map_lookup_elem(&cpu_marks, &key);
	}
	if (!marks)
		return NULL;
	OPAQUE(marks);
	return marks + index;
}

__noinline int takes_turn(__u64 context, __u32 mark)
{
	__u32 first = (mark >> MARK_COPY_BITS << MARK_COPY_BITS) + 1;
	__u8 *place = find_mark(context);
	__u32 found;

	if (!place)
		return mark == first;
	found = *place;
	*place = mark;
	if (found >= first && found < mark)
		return 0;
	if (mark != first)
		__sync_fetch_and_add(&shared.rescues, 1);
	return 1;
}

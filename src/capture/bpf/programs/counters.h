/* Counting the calls that a filter leaves out. counter_record.h explains the counters. */
#pragma once

#include "capture/bpf/counter_record.h"
#include "capture/bpf/programs/scope.h"

#define COUNTER_PROBES 4
#define ERRNO_MAX 4095

/* The recorder sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct call_counter));
	__uint(max_entries, 1);
} call_counters SEC(".maps");

static __always_inline __u32 handling_of(__u32 number, __u32 flags)
{
	__u64 index = number;

	OPAQUE(index);
	if (!settings.counts_calls || index >= CALL_NUMBERS)
		return 0;
	return flags & RECORD_COMPAT ? settings.handling[1][index] : settings.handling[0][index];
}

static __always_inline struct call_counter *counter_at(__u64 key, __u32 probe, __u32 *index)
{
	*index = ((key * 0x9e3779b97f4a7c15ULL >> 40) + probe) % CALL_COUNTERS;
	return bpf_map_lookup_elem(&call_counters, index);
}

static __always_inline bool send_counter_record(const __u32 kind, __u32 number, __u32 flags,
						__u64 value, __u64 entry_cpu)
{
	struct counter_record *record;
	struct claim claim;

	record = task_claim(&claim, sizeof(*record), kind, flags, number);
	if (!record)
		return false;
	record->value = value;
	record->entry_cpu = entry_cpu;
	ring_seal(&claim);
	return true;
}

/* The index of the counter with this key, which is taken if there is none; or -1. */
int take_counter(__u64 key, __u32 number, __u32 flags);

/* NULL if there is no room, and then the call is sent. */
static __always_inline struct call_counter *counter_of(const struct task_struct *task, __u32 number,
						       __u32 flags)
{
	__u32 call = flags & RECORD_COMPAT ? CALL_NUMBERS + number : number, index;
	__u64 key = (task->start_time + task->self_exec_id) << 32 | call << TID_BITS | task->pid;
	struct call_counter *counter = counter_at(key, 0, &index);

	if (counter && counter->key == key)
		return counter;
	index = take_counter(key, number, flags);
	return bpf_map_lookup_elem(&call_counters, &index);
}

static __always_inline void counter_open(struct call_counter *counter, __u32 handling,
					 const struct pt_regs *registers, __u32 flags)
{
	if (!(handling & HANDLE_TIME)) {
		counter->entry_ns = 1;
		return;
	}
	/* For the recorder to tell of a call that hangs. */
	arch_call_args(registers, flags & RECORD_COMPAT, counter->args, CALL_ARGS_MAX);
	counter->entry_cpu = bpf_get_smp_processor_id();
	counter->entry_ns = bpf_ktime_get_ns();
}

enum counter_verdict {
	COUNTED,
	SEND_RETURN,
	SEND_ENTRY_TOO,
};

static __always_inline enum counter_verdict counter_close(struct call_counter *counter,
							  __u32 handling, __s64 result)
{
	bool failed = (__u64)result >= (__u64)-ERRNO_MAX;

	if (handling != HANDLE_COUNT && !counter->entry_ns)
		return SEND_RETURN;
	if (handling & HANDLE_TIME) {
		__u64 duration = bpf_ktime_get_ns() - counter->entry_ns;

		if (duration >= settings.slower_than_ns && (failed || !settings.only_failed))
			return SEND_ENTRY_TOO;
		counter->total_ns += duration;
		if (duration > counter->max_ns)
			counter->max_ns = duration;
	}
	counter->entry_ns = 0;
	if (failed)
		counter->errors++;
	counter->calls++;
	return COUNTED;
}

/* After SEND_ENTRY_TOO. Gives false if the ring is full. */
int send_call_began(struct call_counter *counter, __u32 number, __u32 flags);

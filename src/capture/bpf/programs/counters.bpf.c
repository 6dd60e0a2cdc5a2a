/* The counters' rare cases: a thread's first call of some number, and a call that is kept. */
#include "capture/bpf/programs/counters.h"

__noinline int take_counter(__u64 key, __u32 number, __u32 flags)
{
	struct call_counter *counter;
	__u32 index, free = CALL_COUNTERS;

	if (!settings.counts_calls)
		return -1;
#pragma clang loop unroll(disable)
	for (__u32 probe = 0; probe < COUNTER_PROBES; probe++) {
		counter = counter_at(key, probe, &index);
		if (counter && counter->key == key)
			return index;
		if (counter && !counter->key && free == CALL_COUNTERS)
			free = index;
	}
	counter = bpf_map_lookup_elem(&call_counters, &free);
	if (!counter || __sync_val_compare_and_swap(&counter->key, 0, key))
		return -1;
	if (send_counter_record(RECORD_COUNTER, number, flags, free, 0))
		return free;
	counter->key = 0;
	return -1;
}

__noinline int send_call_began(struct call_counter *counter, __u32 number, __u32 flags)
{
	__u64 entry_ns;

	if (!counter)
		return 0;
	entry_ns = counter->entry_ns;
	counter->entry_ns = 0;
	return send_counter_record(RECORD_CALL_BEGAN, number, flags, entry_ns, counter->entry_cpu);
}

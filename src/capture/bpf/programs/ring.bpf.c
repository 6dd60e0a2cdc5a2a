/* The ring's rare cases: another writer came between, the ring is filling, or something was lost.
 */
#include "capture/bpf/programs/ring.h"

#define CLAIM_ATTEMPTS 16

char LICENSE[] SEC("license") = PROGRAMS_LICENSE;

static __always_inline void write_loss(struct ring_header *ring, __u64 position, __u64 time_ns,
				       __u64 losses)
{
	struct lost_record *lost = (void *)ring_at(ring, position);

	lost->header.size = sizeof(*lost);
	lost->header.cpu = bpf_get_smp_processor_id();
	lost->header.time_ns = time_ns;
	lost->header.label = record_label(0, RECORD_LOST, RECORD_NO_TASK);
	lost->losses = shared.losses;
	lost->losses.events = losses;
	arch_store_release(&lost->header.seal, record_seal(position, settings.secret));
	ring->losses_seen = losses;
	if (shared.losses_told < losses)
		shared.losses_told = losses;
}

/*
 * A task whose records were dropped may go on on another CPU, and so may an I/O. So the count of
 * losses is global, and every ring reports a change of it before its next record.
 */
__noinline __u64 ring_claim_slowly(__u32 size, __u64 *time_ns)
{
	struct ring_header *ring = ring_of(bpf_get_smp_processor_id());

	if (!ring || !time_ns)
		return NO_ROOM;
#pragma clang loop unroll(disable)
	for (int attempt = 0; attempt < CLAIM_ATTEMPTS; attempt++) {
		__u64 losses = LOAD(shared.losses.events);
		__u32 notice = losses != ring->losses_seen ? sizeof(struct lost_record) : 0;
		__u64 head = LOAD(ring->head);

		if (!ring_has_room(ring, head, notice + size))
			break;
		*time_ns = bpf_ktime_get_ns();
		if (__sync_val_compare_and_swap(&ring->head, head, head + notice + size) != head)
			continue;
		if (notice)
			write_loss(ring, head, *time_ns, losses);
		if (ring_crosses_part(head, notice + size))
			bpf_ringbuf_output(&doorbell, time_ns, sizeof(*time_ns),
					   BPF_RB_FORCE_WAKEUP);
		return head + notice;
	}
	return NO_ROOM;
}

/* Only the count is exact. CPUs may race for the rest, which merely describes the gap. */
__noinline int ring_drop(__u32 events)
{
	__u32 cpu = bpf_get_smp_processor_id();

	if (!events)
		return 0;
	if (LOAD(shared.losses.events) == LOAD(shared.losses_told)) {
		shared.losses.since_ns = bpf_ktime_get_ns();
		shared.losses.cpu = cpu;
	} else if (shared.losses.cpu != cpu) {
		shared.losses.cpu = SEVERAL_CPUS;
	}
	__sync_fetch_and_add(&shared.losses.events, events);
	return 0;
}

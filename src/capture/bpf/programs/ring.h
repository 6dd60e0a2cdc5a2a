/* Writing records. record.h explains the ring; ring.bpf.c has the rare cases. */
#pragma once

#include "capture/bpf/programs/kernel.h"
#include "capture/bpf/settings.h"

#define NO_ROOM (~0ULL)

const volatile struct settings settings SEC(SETTINGS_SECTION);
struct shared shared SEC(SHARED_SECTION);

/* The recorder sets both sizes. A value is a struct ring_header, the ring and its slack. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct ring_header));
	__uint(max_entries, 1);
} rings SEC(".maps");

/* Its records say nothing. They wake the recorder, which otherwise sleeps long when idle. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, DOORBELL_BYTES);
} doorbell SEC(".maps");

/* A record that is being written. */
struct claim {
	struct record *record;
	__u32 seal;
	__u32 size; /* without the backtrace */
	bool stacked;
};

__u64 ring_claim_slowly(__u32 size, __u64 *time_ns);
int ring_drop(__u32 events);
/* Gives 0 if the ring is full. */
int send_user_stack(__u32 tid);

/* Whether any of a set of events is wanted. */
static __always_inline bool wanted(__u64 events)
{
	return settings.events & events;
}

/* CPUs that were plugged in after the start share the rings of the others. */
static __always_inline struct ring_header *ring_of(__u32 cpu)
{
	__u32 index = cpu < settings.ring_count ? cpu : cpu % settings.ring_count;

	return bpf_map_lookup_elem(&rings, &index);
}

static __always_inline struct record *ring_at(struct ring_header *ring, __u64 position)
{
	return (void *)(ring + 1) + (position & (settings.ring_bytes - 8));
}

static __always_inline bool ring_has_room(struct ring_header *ring, __u64 head, __u32 size)
{
	/* Signed, because the reader may have passed a `head` that is out of date. */
	return (__s64)(head + size - LOAD(ring->tail)) <= (__s64)settings.ring_bytes;
}

/* Whether a record ends in another part of the ring than it begins in. */
static __always_inline bool ring_crosses_part(__u64 head, __u32 size)
{
	return (head ^ (head + size)) >= settings.ring_bytes / RING_PARTS;
}

/*
 * The only kinds that can have a user stack. The verifier counts the frames of a call that the
 * settings rule out, so the deepest writers of other kinds must not contain that call at all.
 */
#define USER_STACK_KINDS                                                                           \
	(1ULL << RECORD_CALL_ENTRY | 1ULL << RECORD_CALL_RETURN | 1ULL << RECORD_FILE_ENTRY |      \
	 1ULL << RECORD_FILE_RETURN | 1ULL << RECORD_OPEN_FAILED | 1ULL << RECORD_FORK |           \
	 1ULL << RECORD_EXEC | 1ULL << RECORD_RENAME | 1ULL << RECORD_EXIT |                       \
	 1ULL << RECORD_EVENT | 1ULL << RECORD_SWITCH | 1ULL << RECORD_QUEUE)

static __always_inline bool needs_user_stack(const __u32 kind, __u32 flags, __u32 detail)
{
	__u64 number = detail;

	if (!(USER_STACK_KINDS >> kind & 1))
		return false;
	if (!(kind == RECORD_EVENT ? settings.event_user_stacks >> detail & 1
				   : settings.user_stacks >> kind & 1) ||
	    flags & (RECORD_NO_TASK | RECORD_FOREIGN))
		return false;
	if ((kind != RECORD_CALL_RETURN && kind != RECORD_FILE_RETURN) ||
	    !settings.user_stack_roles)
		return true;
	OPAQUE(number);
	if (number >= CALL_NUMBERS)
		return false;
	return settings.user_stack_roles &
	       (flags & RECORD_COMPAT ? settings.calls[1][number] : settings.calls[0][number]);
}

/*
 * Starts a record of `size` bytes, a multiple of 8. On NULL the ring is full, and the caller
 * counts what that costs with ring_drop(). Otherwise it must call ring_commit().
 */
static __always_inline void *ring_claim(struct claim *claim, __u32 size, const __u32 kind,
					__u32 tid, __u32 flags, __u32 detail)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct ring_header *ring = ring_of(cpu);
	__u64 head, time_ns;

	if (!ring || (needs_user_stack(kind, flags, detail) && !send_user_stack(tid)))
		return NULL;
	claim->size = size;
	if (kind == RECORD_EVENT)
		claim->stacked = settings.event_stacks >> detail & 1;
	else
		claim->stacked = settings.stacks >> kind & 1;
	if (claim->stacked) {
		size += STACK_BYTES;
		flags |= RECORD_STACK;
	}
	head = LOAD(ring->head);
	time_ns = bpf_ktime_get_ns();
	if (ring->losses_seen != LOAD(shared.losses.events) || !ring_has_room(ring, head, size) ||
	    ring_crosses_part(head, size) ||
	    __sync_val_compare_and_swap(&ring->head, head, head + size) != head) {
		head = ring_claim_slowly(size, &time_ns);
		if (head == NO_ROOM)
			return NULL;
	}
	claim->seal = record_seal(head, settings.secret);
	claim->record = ring_at(ring, head);
	claim->record->size = size;
	claim->record->cpu = cpu;
	claim->record->time_ns = time_ns;
	claim->record->label = record_label(tid, kind, flags);
	claim->record->detail = detail;
	return claim->record;
}

/* For the kinds of record that never carry a backtrace. */
static __always_inline void ring_seal(const struct claim *claim)
{
	arch_store_release(&claim->record->seal, claim->seal);
}

static __always_inline void ring_commit(void *ctx, const struct claim *claim)
{
	if (claim->stacked) {
		__u64 end = claim->size;

		OPAQUE(end);
		if (end <= RECORD_MAX - STACK_BYTES)
			bpf_get_stack(ctx, (void *)claim->record + end, STACK_BYTES, 0);
	}
	ring_seal(claim);
}

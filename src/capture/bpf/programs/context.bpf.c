/* Keeps track of the handlers that each CPU is in, and of who queued packets and work items. */
#include "capture/bpf/programs/context.h"
#include "capture/bpf/programs/disk.h"

#include <bpf/bpf_endian.h>

#define CONTEXT_EVENTS (EVENT_BIT(SCHED_WAKEUP) | EVENT_BIT(SIGNAL_SEND))
#define QUEUED_SLOTS 4096
#define ETH_P_IP 0x0800
#define ETH_P_IPV6 0x86dd

/* These send nothing, so one that the kernel skips is no lost event, and they need no spares. */
#define CONTEXT_PROGRAM(program, tracepoint, events, ...)                                          \
	PROGRAM(program, tracepoint, events, .silent = true, .never_preempted = true, __VA_ARGS__)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct irqaction___context {
	const char *name;
};

struct sk_buff___context {
	unsigned char *data;
	__be16 protocol;
};

struct work_struct___context {
	void *func;
};

#pragma clang attribute pop

/* A packet or a work item on its way. */
struct queued {
	__u64 object;
	__u64 time_ns;
	struct wake_origin origin;
};

/* By the object's address. One that is pushed out by another has no known origin. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct queued);
	__uint(max_entries, QUEUED_SLOTS);
} queued_objects SEC(".maps");

__noinline __u32 innermost_frame_kind(void)
{
	__u32 tid = bpf_get_current_task_btf()->pid, found = FRAME_KINDS;
	struct frame *frames = frame_of(0);
	__u64 latest = 0;

	for (__u32 kind = 0; frames && kind < FRAME_KINDS; kind++) {
		if (frames[kind].serial > latest && frames[kind].on_tid == tid) {
			latest = frames[kind].serial;
			found = kind;
		}
	}
	return found;
}

__noinline int find_origin(struct wake_origin *origin)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct frame *frame = innermost_frame();

	if (!origin)
		return 0;
	if (frame) {
		*origin = frame->origin;
		return 0;
	}
	/* An idle CPU runs calls from other CPUs outside any handler. */
	origin->waker.context = task->pid ? CONTEXT_TASK : CONTEXT_INTERRUPT;
	origin->waker.id = task->pid;
	origin->task = bpf_get_current_task();
	return 0;
}

/* The task of a packet or a work item may be gone by now. */
__noinline int introduce_waker(struct wake_origin *origin)
{
	struct task_struct *task;
	__u8 *state;

	if (!origin || origin->waker.context != CONTEXT_TASK)
		return 0;
	task = (void *)origin->task;
	state = thread_state(origin->waker.id);
	if (state && *state & THREAD_KNOWN)
		return 0;
	if (!state || *state & THREAD_ARMED || PEEK(task, pid) != origin->waker.id ||
	    PEEK(task, tgid) == shared.recorder_pid || !introduce_task(origin->task))
		origin->waker.id = 0;
	return 0;
}

static __always_inline struct frame *enter_frame(const __u32 kind, __u32 context)
{
	__u32 zero = 0;
	struct cpu_frames *cpu = bpf_map_lookup_elem(&cpu_frames, &zero);
	struct frame *frame;

	if (!cpu)
		return NULL;
	frame = &cpu->frames[kind];
	frame->origin.waker = (struct waker){ context };
	frame->on_tid = bpf_get_current_task_btf()->pid;
	frame->irq_name = NULL;
	frame->softirq = frame->packet[0] = 0;
	frame->serial = ++cpu->serial;
	return frame;
}

static __always_inline int leave_frame(const __u32 kind)
{
	struct frame *frame = frame_of(kind);

	if (frame)
		frame->serial = 0;
	return 0;
}

/* The frame to mark with what is being served. A user's task does such work for itself. */
static __always_inline struct frame *serving_frame(void)
{
	struct frame *frame = innermost_frame();

	if (frame || !(bpf_get_current_task_btf()->flags & PF_KTHREAD))
		return frame;
	return enter_frame(FRAME_THREAD, CONTEXT_INTERRUPT);
}

CONTEXT_PROGRAM(enter_hardirq, irq_handler_entry, CONTEXT_EVENTS, .order = ATTACH_MIDDLE)
{
	struct frame *frame = enter_frame(FRAME_HARDIRQ, CONTEXT_INTERRUPT);

	if (frame)
		frame->irq_name = PEEK(ARGUMENT(struct irqaction___context *, 1), name);
	return 0;
}

CONTEXT_PROGRAM(leave_hardirq, irq_handler_exit, CONTEXT_EVENTS, .order = ATTACH_FIRST)
{
	return leave_frame(FRAME_HARDIRQ);
}

/* Only x86 has these two. Elsewhere such an interrupt has a handler like any other. */
CONTEXT_PROGRAM(enter_irq_work, irq_work_entry, CONTEXT_EVENTS, .order = ATTACH_MIDDLE,
		.optional = true)
{
	enter_frame(FRAME_HARDIRQ, CONTEXT_INTERRUPT);
	return 0;
}

CONTEXT_PROGRAM(leave_irq_work, irq_work_exit, CONTEXT_EVENTS, .optional = true)
{
	return leave_frame(FRAME_HARDIRQ);
}

CONTEXT_PROGRAM(enter_softirq, softirq_entry, CONTEXT_EVENTS, .order = ATTACH_MIDDLE)
{
	__u32 number = ARGUMENT(__u32, 0);
	struct frame *frame = enter_frame(FRAME_SOFTIRQ, softirq_context(number));

	if (frame)
		frame->softirq = number + 1;
	return 0;
}

CONTEXT_PROGRAM(leave_softirq, softirq_exit, CONTEXT_EVENTS, .order = ATTACH_FIRST)
{
	return leave_frame(FRAME_SOFTIRQ);
}

CONTEXT_PROGRAM(enter_hrtimer, hrtimer_expire_entry, CONTEXT_EVENTS, .order = ATTACH_MIDDLE)
{
	enter_frame(FRAME_HRTIMER, CONTEXT_TIMER);
	return 0;
}

CONTEXT_PROGRAM(leave_hrtimer, hrtimer_expire_exit, CONTEXT_EVENTS, .order = ATTACH_FIRST)
{
	return leave_frame(FRAME_HRTIMER);
}

/* This fires just before the wake-ups that the request causes. */
CONTEXT_PROGRAM(serve_request, block_rq_complete, CONTEXT_EVENTS, .optional = true)
{
	struct gendisk *disk = PEEK(PEEK(ARGUMENT(struct request *, 0), q), disk);
	struct frame *frame = serving_frame();

	if (frame)
		frame->origin.waker = (struct waker){ CONTEXT_DISK, disk_number(disk) };
	return 0;
}

static __always_inline struct queued *slot_of_object(__u64 object)
{
	__u32 slot = (mix(0, object) >> 32) % QUEUED_SLOTS;

	return bpf_map_lookup_elem(&queued_objects, &slot);
}

static __always_inline struct queued *note_queued(__u64 object)
{
	struct queued *slot = slot_of_object(object);
	struct wake_origin origin = {};

	if (!slot)
		return NULL;
	find_origin(&origin);
	slot->origin = origin;
	slot->object = object;
	return slot;
}

/* Addresses are used again, so an entry serves once. */
static __always_inline struct queued *take_queued(__u64 object)
{
	struct queued *slot = slot_of_object(object);

	if (!slot || slot->object != object)
		return NULL;
	slot->object = 0;
	return slot;
}

/* Loopback and veth hand a packet on here, in its sender's context. */
CONTEXT_PROGRAM(note_packet, netif_rx, CONTEXT_EVENTS, .optional = true)
{
	note_queued(raw_argument(ctx, 0));
	return 0;
}

CONTEXT_PROGRAM(serve_packet, netif_receive_skb, CONTEXT_EVENTS, .optional = true)
{
	struct sk_buff___context *packet = ARGUMENT(struct sk_buff___context *, 0);
	struct queued *sent = take_queued(address_of(packet));
	struct frame *frame = serving_frame();
	__u16 protocol = bpf_ntohs(packet->protocol);

	if (!frame)
		return 0;
	frame->origin.waker = (struct waker){ CONTEXT_NETWORK };
	if (sent && sent->origin.waker.context == CONTEXT_TASK)
		frame->origin = sent->origin;
	frame->packet[0] = 0;
	if (wanted(EVENT_BIT(WAIT_STATE)) && (protocol == ETH_P_IP || protocol == ETH_P_IPV6))
		bpf_probe_read_kernel(frame->packet, sizeof(frame->packet), PEEK(packet, data));
	return 0;
}

CONTEXT_PROGRAM(note_work, workqueue_queue_work, EVENT_BIT(WAIT_STATE), .order = ATTACH_MIDDLE)
{
	struct queued *slot = note_queued(raw_argument(ctx, 2));

	if (slot)
		slot->time_ns = bpf_ktime_get_ns();
	return 0;
}

/*
 * To wait for a work item, the kernel slips a barrier in behind it, with no event. The barrier
 * has no origin, so it leaves in place that of the item that was waited for.
 */
CONTEXT_PROGRAM(start_work, workqueue_execute_start, EVENT_BIT(SCHED_WAKEUP), .order = ATTACH_FIRST)
{
	struct work_struct___context *item = ARGUMENT(struct work_struct___context *, 0);
	struct queued *queued = take_queued(address_of(item));
	__u32 tid = bpf_get_current_task_btf()->pid, slot = tid % WORKER_SLOTS;
	struct running_work *work = bpf_map_lookup_elem(&workers, &slot);

	leave_frame(FRAME_THREAD);
	if (!queued || !work)
		return 0;
	work->tid = tid;
	work->function = (__u64)PEEK(item, func);
	work->queued_ns = queued->time_ns;
	work->queuer = queued->origin;
	return 0;
}

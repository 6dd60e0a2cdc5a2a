/*
 * In whose name the CPU runs. In an interrupt the current task is a bystander, and the kernel's
 * own count of interrupts is out of a program's reach on many kernels. So context.bpf.c keeps, for
 * each CPU, a frame for each kind of handler that it is in. The latest is the innermost.
 *
 * A frame also says what the handler serves just now: the disk whose request it completes, or the
 * task whose packet it delivers. It counts only on top of the task that it began on, because a
 * real-time kernel preempts softirqs.
 */
#pragma once

#include "capture/bpf/programs/scope.h"
#include "capture/bpf/sched_record.h"

#define PACKET_HEAD_BYTES 48
#define WORKER_SLOTS 1024

enum frame_kind {
	FRAME_THREAD, /* a kernel thread that does a handler's job */
	FRAME_SOFTIRQ,
	FRAME_HARDIRQ,
	FRAME_HRTIMER,
	FRAME_KINDS,
};

/* A waker, and for a task what it takes to introduce it later. */
struct wake_origin {
	struct waker waker;
	__u64 task;
};

struct frame {
	__u64 serial; /* 0 while the CPU is not in it */
	struct wake_origin origin;
	const char *irq_name;
	__u32 on_tid;
	__u32 softirq;                  /* its number, plus one */
	__u8 packet[PACKET_HEAD_BYTES]; /* from its IP header on; the first is 0 for none */
};

struct cpu_frames {
	__u64 serial;
	struct frame frames[FRAME_KINDS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__type(key, __u32);
	__type(value, struct cpu_frames);
	__uint(max_entries, 1);
} cpu_frames SEC(".maps");

/* What a worker runs, and for whom. */
struct running_work {
	__u64 tid;
	__u64 function;
	__u64 queued_ns;
	struct wake_origin queuer;
};

/* By tid. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct running_work);
	__uint(max_entries, WORKER_SLOTS);
} workers SEC(".maps");

/* FRAME_KINDS if the CPU runs the current task itself. */
__u32 innermost_frame_kind(void);
int find_origin(struct wake_origin *origin);
/* Tells the recorder who an origin's task is, or else takes the task out of it. */
int introduce_waker(struct wake_origin *origin);

static __always_inline struct frame *frame_of(__u64 kind)
{
	__u32 zero = 0;
	struct cpu_frames *cpu = bpf_map_lookup_elem(&cpu_frames, &zero);

	if (!cpu || kind >= FRAME_KINDS)
		return NULL;
	OPAQUE(kind);
	return &cpu->frames[kind % FRAME_KINDS];
}

static __always_inline struct frame *innermost_frame(void)
{
	return frame_of(innermost_frame_kind());
}

/* Only a softirq outlasts a switch. This also mends an exit that the kernel has skipped. */
static __always_inline void leave_frames_at_switch(void)
{
	struct frame *frames = frame_of(0);

	if (frames)
		frames[FRAME_THREAD].serial = frames[FRAME_HARDIRQ].serial =
			frames[FRAME_HRTIMER].serial = 0;
}

/* NULL unless the origin is a worker, in a work item whose queueing was seen. */
static __always_inline struct running_work *work_of(const struct wake_origin *origin)
{
	__u32 slot = origin->waker.id % WORKER_SLOTS;
	struct running_work *work = bpf_map_lookup_elem(&workers, &slot);

	if (!work || origin->waker.context != CONTEXT_TASK || !origin->waker.id)
		return NULL;
	return work->tid == origin->waker.id ? work : NULL;
}

static __always_inline bool origin_in_scope(const struct wake_origin *origin)
{
	__u8 *state = thread_state(origin->waker.id);

	if (origin->waker.context != CONTEXT_TASK || !origin->waker.id || !state)
		return false;
	return origin->waker.id == bpf_get_current_task_btf()->pid ? current_in_scope()
								   : *state & THREAD_IN_SCOPE;
}

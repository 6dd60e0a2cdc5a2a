/* Time that a thread loses to a limit: on its group's CPU time, or on memory. */
#include "capture/bpf/programs/sleeper.h"

#define GROUP_LEVELS_MAX 16
#define RECLAIM_KIND_BYTES 16

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct cgroup_root___limits {
	int hierarchy_id;
};

struct cgroup___limits {
	int level;
	struct cgroup_root *root;
};

struct cgroup_subsys_state___limits {
	struct cgroup *cgroup;
};

struct hrtimer {
	__s64 _softexpires;
};

struct cfs_bandwidth {
	__s64 period;
	__u64 quota;
	struct hrtimer period_timer;
};

struct task_group {
	struct cgroup_subsys_state___limits css;
	struct cfs_bandwidth cfs_bandwidth;
};

struct cfs_rq {
	struct task_group *tg;
	__s64 runtime_remaining;
	int throttled;
	int throttle_count;
};

#pragma clang attribute pop

/* The queue, of those above a thread, whose own limit is used up; or 0. */
__noinline __u64 find_throttled_queue(__u64 task)
{
	struct sched_entity *entity = &SCHED_OF(task)->se;

	for (int level = 0; level < GROUP_LEVELS_MAX && entity; level++) {
		struct cfs_rq *queue = PEEK(entity, cfs_rq);

		if (BPF_CORE_READ_BITFIELD_PROBED(queue, throttled))
			return (__u64)queue;
		entity = PEEK(entity, parent);
	}
	return 0;
}

/* No event ends a throttle. The group's timer does, once its periods have paid off the debt. */
__noinline __u64 throttle_left_ns(__u64 address)
{
	struct cfs_rq *queue = (void *)address;
	struct task_group *group = PEEK(queue, tg);
	__s64 left = PEEK(group, cfs_bandwidth.period_timer._softexpires) - bpf_ktime_get_ns();
	__s64 debt = -PEEK(queue, runtime_remaining);
	__u64 quota = PEEK(group, cfs_bandwidth.quota);

	if (debt > 0 && quota)
		left += (__u64)debt / quota * PEEK(group, cfs_bandwidth.period);
	return left > 0 ? left : 0;
}

/* Newer kernels let a thread of such a group run on, and stop it on its way to user mode. */
static __always_inline bool is_throttled(struct task_struct *task)
{
	if (bpf_core_field_exists(SCHED_OF(task)->throttled))
		return SCHED_OF(task)->throttled;
	return SCHED_OF(task)->se.cfs_rq->throttle_count;
}

static __noinline void check_throttle(__u64 *ctx, struct task_struct *task)
{
	struct cgroup___limits *cgroup;
	struct cfs_rq *queue = NULL;
	struct event event;

	if (!bpf_core_field_exists(queue->throttle_count) || !wanted(EVENT_BIT(WAIT_THROTTLE)) ||
	    !is_throttled(task))
		return;
	queue = (void *)find_throttled_queue(address_of(task));
	if (!queue || !event_begin_about(&event, address_of(task), EVENT_WAIT_THROTTLE,
					 EVENT_WAIT_THROTTLE_FIELDS))
		return;
	event_set(&event, THROTTLE_TARGET_CPU, task->thread_info.cpu);
	event_set(&event, THROTTLE_DURATION, throttle_left_ns((__u64)queue));
	cgroup = (void *)PEEK(PEEK(queue, tg), css.cgroup);
	/* A level in a hierarchy of version 1 says nothing about the thread's path. */
	if (!PEEK((struct cgroup_root___limits *)PEEK(cgroup, root), hierarchy_id))
		event_set(&event, THROTTLE_LEVEL, PEEK(cgroup, level));
	event_send(ctx, &event);
}

static __always_inline int send_reclaim(__u64 *ctx, const char *kind, const bool begins)
{
	struct event event;

	if (!is_followed(bpf_get_current_task_btf()) ||
	    !EVENT_BEGIN(&event, WAIT_RECLAIM, 0, RECLAIM_KIND_BYTES))
		return 0;
	event_set_text(&event, RECLAIM_KIND, kind, RECLAIM_KIND_BYTES);
	event_set(&event, RECLAIM_BEGINS, begins);
	return event_send(ctx, &event);
}

#define RECLAIM_PROGRAMS(kind, tracepoints)                                                        \
	static const char kind##_name[] = #kind;                                                   \
	PROGRAM(kind##_begins, tracepoints##_begin, EVENT_BIT(WAIT_RECLAIM), .optional = true,     \
		.order = ATTACH_LAST)                                                              \
	{                                                                                          \
		return send_reclaim(ctx, kind##_name, true);                                       \
	}                                                                                          \
	PROGRAM(kind##_ends, tracepoints##_end, EVENT_BIT(WAIT_RECLAIM), .optional = true)         \
	{                                                                                          \
		return send_reclaim(ctx, kind##_name, false);                                      \
	}

RECLAIM_PROGRAMS(direct, mm_vmscan_direct_reclaim)
RECLAIM_PROGRAMS(cgroup, mm_vmscan_memcg_reclaim)
RECLAIM_PROGRAMS(compaction, mm_compaction)

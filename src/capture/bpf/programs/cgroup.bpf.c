/*
 * A task's cgroup, and the scope that --cgroup makes of it.
 *
 * No event looks at either. The group is part of a thread's introduction, and the scope is a bit
 * of its state; both are set when it is born and again whenever the kernel moves it.
 */
#include "capture/bpf/programs/cgroup.h"

#include "capture/bpf/cgroup_keys.h"
#include "capture/bpf/programs/path.h"

#define COMPONENT_BYTES 256
#define CGROUP_DEPTH_MAX (CGROUP_PATH_BYTES / 2)
#define FOUND_CGROUPS_MAX 16384

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node___old {
	struct kernfs_node *parent;
};

struct list_head___threads {
	struct list_head___threads *next;
};

struct signal_struct___threads {
	struct list_head___threads thread_head;
};

struct task_struct___threads {
	struct signal_struct___threads *signal;
	struct list_head___threads thread_node;
};

#pragma clang attribute pop

/* The recorder sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct cgroup_key);
	__type(value, __u8);
	__uint(max_entries, 1);
} chosen_cgroups SEC(".maps");

/* By the key of the path. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u64);
	__type(value, struct found_cgroup);
	__uint(max_entries, FOUND_CGROUPS_MAX);
} found_cgroups SEC(".maps");

/* Where the iterator, which runs in one thread, puts such a value together. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct found_cgroup);
	__uint(max_entries, 1);
} found_draft SEC(".maps");

struct cgroup_walk {
	struct kernfs_node *node;
	char *names;
	__u32 bytes;
	__u32 flags;
};

static __always_inline struct kernfs_node *kernfs_parent(struct kernfs_node *node)
{
	if (bpf_core_field_exists(node->__parent))
		return PEEK(node, __parent);
	return PEEK((struct kernfs_node___old *)node, parent);
}

static long cgroup_step(__u32 step, struct cgroup_walk *walk)
{
	struct kernfs_node *parent = kernfs_parent(walk->node);
	__u64 used = walk->bytes;
	long size;

	if (!parent)
		walk->flags = 0;
	OPAQUE(used);
	if (!parent || used > CGROUP_PATH_BYTES - COMPONENT_BYTES)
		return 1;
	size = bpf_probe_read_kernel_str(walk->names + used, COMPONENT_BYTES,
					 PEEK(walk->node, name));
	if (size <= 0)
		return 1;
	walk->bytes = used + size;
	walk->node = parent;
	return 0;
}

static __always_inline void copy_cgroup_path(struct cgroup_walk *walk, __u64 cgroup, char *names)
{
	walk->node = PEEK((struct cgroup *)cgroup, kn);
	walk->names = names;
	walk->bytes = LOAD(shared.zero);
	walk->flags = PATH_CUT;
	bpf_loop(CGROUP_DEPTH_MAX, cgroup_step, walk, 0);
}

__noinline __u64 send_cgroup(__u64 cgroup)
{
	__u64 key = cgroup_path_key(cgroup);
	__u64 *slot = sent_slot(key);
	struct path_record *record;
	struct cgroup_walk walk;
	struct claim claim;

	if (!slot || *slot == key)
		return key;
	record = claim_path(&claim, key, CGROUP_PATH_BYTES);
	if (!record)
		return 0;
	copy_cgroup_path(&walk, cgroup, record->names);
	record->header.detail = walk.bytes;
	record->flags = walk.flags;
	ring_seal(&claim);
	*slot = key;
	return key;
}

__noinline int note_found_cgroup(__u64 cgroup)
{
	__u64 key = cgroup_path_key(cgroup);
	struct found_cgroup *draft;
	struct cgroup_walk walk;
	__u32 zero = 0;

	draft = bpf_map_lookup_elem(&found_draft, &zero);
	if (!draft || bpf_map_lookup_elem(&found_cgroups, &key))
		return 0;
	copy_cgroup_path(&walk, cgroup, draft->names);
	draft->bytes = walk.bytes;
	draft->flags = walk.flags;
	bpf_map_update_elem(&found_cgroups, &key, draft, BPF_ANY);
	return 0;
}

struct cgroup_search {
	struct kernfs_node *node;
	__u64 found;
};

static long check_cgroup(__u32 step, struct cgroup_search *search)
{
	struct kernfs_node *parent = kernfs_parent(search->node);
	struct cgroup_key key = { node_id(parent ? parent : search->node) };

	if (parent)
		bpf_probe_read_kernel_str(key.name, sizeof(key.name), PEEK(search->node, name));
	search->node = parent;
	if (!bpf_map_lookup_elem(&chosen_cgroups, &key))
		return !parent;
	search->found = true;
	return 1;
}

__noinline int cgroup_is_chosen(__u64 cgroup)
{
	struct cgroup_search search = { PEEK((struct cgroup *)cgroup, kn) };

	bpf_loop(CGROUP_DEPTH_MAX, check_cgroup, &search, 0);
	return search.found;
}

static __noinline int tell_of_move(__u64 task, __u32 tid)
{
	struct task_record *record = NULL;
	struct claim claim;

	if (send_cgroup(cgroup_of(task)))
		record = ring_claim(&claim, sizeof(*record), RECORD_TASK, tid, 0, TASK_MOVED);
	if (!record) {
		thread_forget(tid);
		return 0;
	}
	describe_task(task, &record->task);
	ring_seal(&claim);
	return 0;
}

/* A thread that the recorder does not know will be introduced as it is by then. */
__noinline int follow_move(__u64 task)
{
	__u32 tid = PEEK((struct task_struct *)task, pid);
	__u8 *state = thread_state(tid);

	if (!state)
		return 0;
	if (settings.chosen_cgroups && !(*state & THREAD_ARMED)) {
		__u8 scope = scope_by_cgroup(task);

		*state = (*state & ~THREAD_IN_SCOPE) | scope;
	}
	if (*state & THREAD_KNOWN)
		tell_of_move(task, tid);
	return 0;
}

struct thread_walk {
	struct list_head___threads *head, *at;
};

/* The kernel keeps a process from gaining or losing threads while it moves them. */
static long move_next_thread(__u32 step, struct thread_walk *walk)
{
	walk->at = PEEK(walk->at, next);
	if (!walk->at || walk->at == walk->head)
		return 1;
	follow_move((__u64)walk->at -
		    bpf_core_field_offset(struct task_struct___threads, thread_node));
	return 0;
}

PROGRAM(process_move, cgroup_attach_task, PROCESS_EVENTS, .optional = true)
{
	__u64 task = raw_argument(ctx, 2);
	struct thread_walk walk;

	if (!ARGUMENT(__u8, 3))
		return follow_move(task);
	walk.head = walk.at = &PEEK((struct task_struct___threads *)task, signal)->thread_head;
	bpf_loop(TID_LIMIT, move_next_thread, &walk, 0);
	return 0;
}

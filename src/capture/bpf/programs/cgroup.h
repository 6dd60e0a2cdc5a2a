/* Groups of the unified hierarchy. Each `cgroup` is the address of a struct cgroup. */
#pragma once

#include "capture/bpf/programs/scope.h"

struct kernfs_node___numbered {
	__u64 id;
} __attribute__((preserve_access_index));

/* Sends its path unless this ring has carried it lately. Gives its key; 0 if the ring is full. */
__u64 send_cgroup(__u64 cgroup);
/* For the task iterator, whose output is read before any ring: puts the path in a map instead. */
int note_found_cgroup(__u64 cgroup);
/* Whether it is one of the groups of --cgroup, or below one. */
int cgroup_is_chosen(__u64 cgroup);

static __always_inline __u64 cgroup_of(__u64 task)
{
	return (__u64)PEEK(PEEK((struct task_struct *)task, cgroups), dfl_cgrp);
}

static __always_inline __u64 node_id(struct kernfs_node *node)
{
	return PEEK((struct kernfs_node___numbered *)node, id);
}

/* A group cannot be renamed and its id never comes again, so the id stands for the path. */
static __always_inline __u64 cgroup_path_key(__u64 cgroup)
{
	return (mix(~0ULL, node_id(PEEK((struct cgroup *)cgroup, kn))) | 2) & ~1ULL;
}

/* The scope of a thread under --cgroup, which follows from its group alone. */
static __always_inline __u8 scope_by_cgroup(__u64 task)
{
	if (PEEK((struct task_struct *)task, tgid) == shared.recorder_pid)
		return 0;
	return cgroup_is_chosen(cgroup_of(task)) ? THREAD_IN_SCOPE : 0;
}

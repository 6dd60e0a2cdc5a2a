/* Who asked for a bio that a kernel thread queues. origin.bpf.c explains how that is found. */
#pragma once

#include "capture/bpf/programs/folio.h"
#include "capture/bpf/programs/inode.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kiocb {
	struct file *ki_filp;
	__s64 ki_pos;
};

struct blkcg_gq {
	struct blkcg *blkcg; /* which starts with its cgroup_subsys_state */
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

#pragma clang attribute pop

enum cgroup_subsys_id {
	io_cgrp_id,
};

/* The group of the `io` controller that a task is in, or NULL. */
static __always_inline struct cgroup_subsys_state *io_group_of(struct task_struct *task)
{
	struct css_set *groups = PEEK(task, cgroups);

	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, io_cgrp_id))
		return NULL;
	return (void *)peek((void *)groups + bpf_core_field_offset(groups->subsys) +
				    bpf_core_enum_value(enum cgroup_subsys_id, io_cgrp_id) * 8,
			    8);
}

/* Whether the recorder wants to know who is behind a task's I/O. */
static __always_inline bool is_of_interest(const struct task_struct *task)
{
	return !(task->flags & PF_KTHREAD) && (settings.owners == OWNERS_OF_ALL || in_scope(task));
}

/* The root group can have no io.max. */
static __always_inline bool current_may_be_throttled(void)
{
	return PEEK(io_group_of((void *)bpf_get_current_task()), parent);
}

/* The running thread adds a folio to the cache, which it may be about to read into. */
int note_folio_origin(__u64 folio);
/* It begins a direct I/O. `token` is what the bio will lead back to: its task, or its kiocb. */
int note_direct_origin(__u64 inode, __u64 position, __u64 length, __u64 token);

/* Whether the running thread is the worker that lets go of what io.max has held on this disk. */
int is_throttle_worker(__u64 bio);
/* For a read into the cache. */
int find_folio_origin(__u64 bio, struct origin *origin);
/* For direct I/O. Gives the address of its kiocb if it is to a file, and then sets the offset. */
__u64 find_direct_origin(__u64 bio, struct origin *origin, struct run *run);

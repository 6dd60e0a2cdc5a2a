/* Where the time of one subject went: chains of waiting threads, and the cause at the end of each.
 */
#pragma once

#include "answers/grouping.h"
#include "answers/why/sched_history.h"

enum cause {
	CAUSE_RUNNING,
	CAUSE_CPU,
	CAUSE_CPU_LIMIT,
	CAUSE_DISK,
	CAUSE_IO_LIMIT,
	CAUSE_DIRTY_LIMIT,
	CAUSE_MEMORY,
	CAUSE_TIMER,
	CAUSE_NETWORK,
	CAUSE_DEVICE,
	CAUSE_BLOCKED,
	CAUSE_UNKNOWN,
	CAUSES,
};

/* The public names. */
extern const char *const cause_names[CAUSES];

/* Why a chain ends in CAUSE_BLOCKED or CAUSE_UNKNOWN. */
enum dead_end {
	END_NONE,
	END_STILL_WAITING,
	END_SUMMED, /* short waits for other tasks, which the recorder has summed */
	END_WAKER_OUTSIDE,
	END_LOST_EVENTS,
	END_NOT_RECORDED,   /* the trace does not show the thread's state */
	END_NO_WAKER,       /* nor what woke it */
	END_SOME_INTERRUPT, /* nor which interrupt that was */
	END_TOO_MUCH_TO_FOLLOW,
	DEAD_ENDS,
};

#define NO_LINK 0

/* One thread of a chain. Chains share their beginnings, so a link names the one above it. */
struct link {
	uint32_t above; /* NO_LINK for the subject */
	uint32_t activity;
	uint32_t depth;       /* 1 for the subject */
	uint32_t plain_share; /* the walk's own: the share, plus one, of time that simply rests here
			       */
};

/* What a share of the time rests on. It is compared as bytes, so it has no padding. */
struct reason {
	uint32_t link; /* the root of its chain */
	task_info_id culprit;
	string_id cgroup; /* whose limit it was */
	string_id object; /* where it is not the root's own */
	string_id op;     /* of the I/O that `object` stands for */
	uint32_t device;
	task_info_id outside_waker;
	uint8_t cause, dead_end;
	uint16_t likely;
};

struct share {
	struct reason reason;
	int64_t ns;
	uint64_t bytes; /* of the culprit's I/O */
	/* What differs between the shares that were merged into it. */
	bool mixes_culprits[GROUP_BY_CGROUP + 1];
	/* The depth of the first link that does; 0 if none. Those below it may differ too. */
	uint32_t mixed_from[GROUP_BY_CGROUP + 1];
	bool mixes_objects, mixes_cpus;
};

/* A zeroed one, with its history set, is empty. */
struct explanation {
	struct sched_history *history;
	VECTOR(struct link) links;
	struct map links_by_key, shares_by_reason;
	VECTOR(struct share) shares;
};

void explanation_clear(struct explanation *explanation);
void explanation_free(struct explanation *explanation);

uint32_t explanation_link(struct explanation *explanation, uint32_t above, uint32_t activity);
/* The index of the share with this reason, which is added if it is new. */
uint32_t explanation_share(struct explanation *explanation, const struct reason *reason);

/*
 * Merges the shares whose chains and culprits are alike, and puts the largest first. A merged share
 * has the chain of its largest part. Nothing may be added afterwards.
 */
void explanation_merge(struct explanation *explanation, enum grouping_key by);
/* For prose, also merges those that would read the same, and those under `small_ns` by name. */
void explanation_condense(struct explanation *explanation, enum grouping_key by, int64_t small_ns);

static inline const struct link *link_at(const struct explanation *explanation, uint32_t link)
{
	return &explanation->links.items[link];
}

static inline const struct activity *link_activity(const struct explanation *explanation,
						   uint32_t link)
{
	return history_activity(explanation->history, link_at(explanation, link)->activity);
}

struct chain {
	VECTOR(uint32_t) links;
};

/* The links of a share, from the subject down. */
void share_chain(const struct explanation *explanation, const struct share *share,
		 struct chain *chain);
/* The culprit's file or the root's object; failing that, the nearest up the chain. */
string_id share_object(const struct explanation *explanation, const struct share *share);
/* These give what holds for all the tasks that a merged share has in that place. */
struct task_info link_task(const struct explanation *explanation, const struct share *share,
			   uint32_t link);
/* Who had the CPU or the disk, the group whose limit it was, or the waker outside the trace. */
struct task_info share_culprit(const struct explanation *explanation, const struct share *share);
